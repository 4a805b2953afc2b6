"""Python loopy's scalar functions and reductions, and those that a client registers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import loopy as lp
import pymbolic.primitives as p
from loopy.library import reduction
from loopy.type_inference import TypeReader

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


class TypesNeededError(Exception):
    """The unit must go through Python loopy's type inference first."""


def reduction_name(operation: Any) -> str:
    """Empty for a client's own class."""
    return _REDUCTIONS.get(type(operation), "")


def define_reduction(node: Any, parameters: Sequence[str], kernel: Any,
                     callables: Any) -> tuple[Sequence[Any], Sequence[Any]]:
    """Asks a client's reduction for its neutral element, and for the combination of `parameters`."""
    if any(variable.dtype in (None, lp.auto) for variable in (*kernel.args, *kernel.temporary_variables.values())):
        raise TypesNeededError
    operation, count = node.operation, len(parameters) // 2
    reader = TypeReader(kernel, callables)
    dtypes = reader(node, return_tuple=True) if count > 1 else (reader(node),)
    names = tuple(map(p.Variable, parameters))
    operands = (dtypes[0], *names) if count == 1 else (dtypes, names[:count], names[count:])
    context = {"callables_table": callables, "target": kernel.target}

    def values(expression: Any) -> Sequence[Any]:
        callee = getattr(expression, "function", None)
        is_tuple = getattr(callee, "name", "").startswith("make_tuple")
        found = expression.parameters if is_tuple else expression if isinstance(expression, tuple) else [expression]
        if len(found) != count:
            raise UnsupportedError(f"the reduction {type(operation).__name__} does not give {count} expressions")
        return list(found)

    return values(operation.neutral_element(*dtypes, **context)[0]), values(operation(*operands, **context)[0])


def write_reduction_step(operation: Any, operands: Sequence[str]) -> str:
    """The update of a pair of accumulators, which `realize_reduction` leaves as a call."""
    if not (name := reduction_name(operation)):
        raise UnsupportedError(f"a step of the reduction {type(operation).__name__} has no equivalent")
    old, old_extra, new, new_extra = operands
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
