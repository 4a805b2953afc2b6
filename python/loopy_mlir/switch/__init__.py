"""Makes the executors of Python loopy compile and run their kernels with Loopy MLIR."""

from __future__ import annotations

import threading
import warnings
from typing import Any, NamedTuple

from ..errors import FallbackWarning


class Fallback(NamedTuple):
    """A kernel that Python loopy has run in our place."""

    kernel: str
    reason: str


_lock = threading.Lock()
#: Each attribute that has been replaced, with its owner and its old value, or None if that was inherited.
_replaced: list[tuple[object, str, object]] = []
_fallbacks: dict[Fallback, None] = {}


def _replace(owner: object, name: str, value: Any) -> None:
    _replaced.append((owner, name, vars(owner).get(name)))
    setattr(owner, name, value)


def install() -> None:
    """From now on, each new executor of Python loopy uses Loopy MLIR. A second call does nothing."""
    import loopy as lp

    from . import digests, executors, generation, shortcuts
    with _lock:
        if _replaced:
            return
        _replace(lp.PyOpenCLTarget, "get_kernel_executor", executors.make_pyopencl_executor)
        _replace(lp.ExecutableCTarget, "get_kernel_executor", executors.make_c_executor)
        for owner, name, value in (*shortcuts.replacements(), *digests.replacements()):
            _replace(owner, name, value)
        _replace(lp, "generate_code_v2", generation.generate_code_v2)


def uninstall() -> None:
    """Undoes `install`. The executors that exist keep using Loopy MLIR."""
    with _lock:
        while _replaced:
            owner, name, value = _replaced.pop()
            if value is None:
                delattr(owner, name)
            else:
                setattr(owner, name, value)


def fallbacks() -> list[Fallback]:
    """The kernels that have been left to Python loopy so far, and why."""
    return list(_fallbacks)


def note_fallback(kernel: str, error: Exception) -> None:
    """Warns once for each kernel and reason."""
    fallback = Fallback(kernel, str(error))
    if fallback not in _fallbacks:
        warnings.warn(f"Python loopy runs '{kernel}': {error}", FallbackWarning, stacklevel=4)
        _fallbacks[fallback] = None
