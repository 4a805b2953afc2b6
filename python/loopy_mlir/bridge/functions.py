"""Python loopy's scalar functions and reductions, and those that a client registers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import loopy as lp
from loopy.library import reduction

from ..errors import UnsupportedError
from .names import check_name, type_name

#: The functions that have another name here. `min` and `max` could be taken for reductions.
RENAMED = {"min": "minimum", "max": "maximum", "mad": "fma", "powr": "pow", "conjugate": "conj"}

#: OpenCL's functions that are short formulas. Each argument is in parentheses.
FORMULAS = {"clamp": "minimum(maximum({0}, {1}), {2})", "exp10": "pow(10.0, {0})", "pown": "({0}**{1})",
            "sinpi": "sin({pi}*{0})", "cospi": "cos({pi}*{0})", "tanpi": "tan({pi}*{0})",
            "asinpi": "(asin({0})/{pi})", "acospi": "(acos({0})/{pi})", "atanpi": "(atan({0})/{pi})",
            "atan2pi": "(atan2({0}, {1})/{pi})", "degrees": "({0}*(180/{pi}))", "radians": "({0}*({pi}/180))"}

_REDUCTIONS = {reduction.SumReductionOperation: "sum", reduction.ProductReductionOperation: "product",
               reduction.MinReductionOperation: "min", reduction.MaxReductionOperation: "max",
               reduction.AnyReductionOperation: "any", reduction.AllReductionOperation: "all",
               reduction.ArgMinReductionOperation: "argmin", reduction.ArgMaxReductionOperation: "argmax",
               reduction.SegmentedSumReductionOperation: "segmented(sum)",
               reduction.SegmentedProductReductionOperation: "segmented(product)"}


def reduction_name(operation: Any) -> str:
    if type(operation) not in _REDUCTIONS:
        raise UnsupportedError(f"the reduction {type(operation).__name__} has no equivalent")
    return _REDUCTIONS[type(operation)]


def write_reduction_step(operation: Any, operands: Sequence[str]) -> str:
    """The update of a pair of accumulators, which `realize_reduction` leaves as a call."""
    old, old_extra, new, new_extra = operands
    name = reduction_name(operation)
    if name.startswith("arg"):
        test = f"{new} {'>=' if name == 'argmax' else '<='} {old}"
        return f"make_tuple({new} if {test} else {old}, {new_extra} if {test} else {old_extra})"
    combined = f"{old} {'+' if 'sum' in name else '*'} {new}"
    return f"make_tuple({new} if {new_extra} else {combined}, {old_extra} | {new_extra})"


def is_external(function: Any) -> bool:
    """Whether a client made this entry of the table of callables."""
    return isinstance(function, lp.ScalarCallable) and (
        type(function) is lp.ScalarCallable or not type(function).__module__.startswith("loopy."))


def declare_external(function: Any) -> tuple[str, str]:
    """The function's name in C, and its `extern` line."""
    what = f"the function '{function.name}'"
    if any(getattr(type(function), method) is not getattr(lp.ScalarCallable, method)
           for method in ("emit_call", "emit_call_insn")):
        raise UnsupportedError(f"{what} emits its own C code, which has no equivalent")
    types = function.arg_id_to_dtype or {}
    positions = sorted(key for key in types if isinstance(key, int))
    if not positions or positions[0] != -1:
        raise UnsupportedError(f"{what} must have exactly one result")
    name = check_name(function.name_in_target or function.name)
    result, *parameters = (type_name(types[position], what) for position in positions)
    return name, f"extern {name}({', '.join(parameters)}): {result}"
