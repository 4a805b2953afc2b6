"""Python loopy's two executors, with our compiler behind them and their own as the fallback."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from typing import Any

from loopy.diagnostic import LoopyError as PythonLoopyError
from loopy.target.c.c_execution import CExecutor
from loopy.target.execution import ExecutorBase
from loopy.target.pyopencl_execution import PyOpenCLExecutor

from ..errors import CompileError, LoopyError
from . import note_fallback
from .launches import Launcher
from .places import DeclinedError, Host, Place
from .programs import build

_PROVED = re.compile(r"^[^\n]*?: error: (race on|access to '\w+' is out of bounds)", re.MULTILINE)


class FaultyKernelError(CompileError, PythonLoopyError):
    """The kernel is proved to have a race or to leave an array, so Python loopy would compute rubbish."""


class _Switched(ExecutorBase):
    def _start(self, place: Place) -> None:
        self._place = place
        self._untyped = [argument.name for argument in self.separated_entry_knl.args if argument.dtype is None]
        #: For each choice of the open types, the invoker and its launcher, or why there is none.
        self._programs: dict[Hashable, tuple[Callable[..., Any], Launcher] | str] = {}

    def _prepare(self, arguments: dict[str, Any]) -> tuple[Callable[..., Any], Launcher, dict[str, Any]]:
        if not self.input_array_names <= arguments.keys():
            self.check_for_required_array_arguments(arguments.keys())
        if self.packing_controller is not None:
            arguments = self.packing_controller(arguments)
        dtypes = tuple([(name, arguments[name].dtype) for name in self._untyped
                        if hasattr(arguments.get(name), "dtype")])
        program = self._programs.get(dtypes)
        if program is None:
            program = self._programs[dtypes] = self._build(dict(dtypes))
        if isinstance(program, str):
            raise DeclinedError(program)
        return *program, arguments

    def _build(self, dtypes: dict[str, Any]) -> tuple[Callable[..., Any], Launcher] | str:
        try:
            return build(self, dtypes, self._place)
        except CompileError as error:
            if _PROVED.search(str(error)):
                raise FaultyKernelError(str(error)) from None
            return str(error)
        except (LoopyError, OSError, Warning):
            raise
        except Exception as error:
            # Python loopy may have changed, or the client may have extended it in a way that the bridge does not know.
            return f"the bridge failed with {error!r}"

    def _fall_back(self, arguments: dict[str, Any], reason: Exception) -> None:
        """Python loopy compiles first: a kernel that it refuses too gets its error, and no warning."""
        unpacked = self.packing_controller(arguments) if self.packing_controller else arguments
        self.translation_unit_info(self.arg_to_dtype(unpacked))
        note_fallback(self.entrypoint, reason)


class SwitchedPyOpenCLExecutor(_Switched, PyOpenCLExecutor):
    def __init__(self, context: Any, unit: Any, entrypoint: str) -> None:
        from .opencl import choose_place
        PyOpenCLExecutor.__init__(self, context, unit, entrypoint)
        self._start(choose_place(context))

    def __call__(self, queue: Any, *, allocator: Any = None, wait_for: Any = None, out_host: bool | None = None,
                 **arguments: Any) -> Any:
        try:
            invoker, launcher, unpacked = self._prepare(arguments)
            return invoker(launcher, queue, allocator, list(wait_for or ()), out_host, **unpacked)
        except DeclinedError as error:
            reason = error
        self._fall_back(arguments, reason)
        return PyOpenCLExecutor.__call__(self, queue, allocator=allocator, wait_for=wait_for, out_host=out_host,
                                         **arguments)


class SwitchedCExecutor(_Switched, CExecutor):
    def __init__(self, unit: Any, entrypoint: str, compiler: Any) -> None:
        CExecutor.__init__(self, unit, entrypoint, compiler)
        self._start(Host())

    def __call__(self, /, *positional: Any, **arguments: Any) -> Any:
        try:
            invoker, launcher, unpacked = self._prepare(arguments)
            return invoker(launcher, *positional, **unpacked)
        except DeclinedError as error:
            reason = error
        self._fall_back(arguments, reason)
        return CExecutor.__call__(self, *positional, **arguments)


def make_pyopencl_executor(_target: Any, unit: Any, queue_or_context: Any, /, *_: Any, entrypoint: str,
                           **_arguments: Any) -> Any:
    return SwitchedPyOpenCLExecutor(getattr(queue_or_context, "context", queue_or_context), unit, entrypoint)


def make_c_executor(target: Any, unit: Any, /, *_: Any, entrypoint: str, **_arguments: Any) -> Any:
    return SwitchedCExecutor(unit, entrypoint, target.compiler)
