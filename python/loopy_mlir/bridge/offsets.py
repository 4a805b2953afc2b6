"""Python loopy counts an `offset=` from the start of the memory that is passed, and may leave the shape that way."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import loopy as lp
import pymbolic.primitives as p


def stated_offsets(arguments: Iterable[Any]) -> dict[str, Any]:
    """Of the arrays that have a constant or a scalar argument for one."""
    return {array.name: p.Variable(array.offset) if isinstance(array.offset, str) else array.offset
            for array in arguments if getattr(array, "offset", 0) not in (0, None, lp.auto)}


def bound_by_buffers(unit: Any, entrypoint: str) -> Any:
    """For a caller that passes whole buffers and all sizes: such arrays end where their buffer does."""
    kernel = unit[entrypoint]
    names = {name for name in stated_offsets(kernel.args) if isinstance(shape := kernel.arg_dict[name].shape, tuple)
             and shape and all(hasattr(axis, "stride") for axis in kernel.arg_dict[name].dim_tags)}
    return unit.with_kernel(kernel.copy(args=[
        array.copy(shape=(None, *array.shape[1:])) if array.name in names else array
        for array in kernel.args])) if names else unit
