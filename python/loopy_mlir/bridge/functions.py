"""Python loopy's scalar functions and reductions, and those that a client registers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import loopy as lp
import numpy as np
import pymbolic.primitives as p
from constantdict import constantdict
from loopy.library import reduction
from loopy.symbolic import ResolvedFunction
from loopy.target.c import get_gnu_libc_callables
from loopy.translation_unit import make_clbl_inf_ctx

from ..errors import CompileError, UnsupportedError
from . import aggregates
from .arithmetic import INT32, Type
from .names import loopy_type, numpy_type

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

#: The functions that keep integers as they are.
KEEP_INTEGERS = {"min", "max", "abs", "real", "imag", "conj", "clamp"}


def reduction_name(operation: Any) -> str:
    """Empty for a client's own class."""
    return _REDUCTIONS.get(type(operation), "")


def define_reduction(operation: Any, parameters: Sequence[str], dtypes: Sequence[Any],
                     functions: Functions) -> tuple[Sequence[Any], Sequence[Any]]:
    """Asks a reduction for its neutral element, and for the combination of `parameters`."""
    count, names = len(dtypes), tuple(map(p.Variable, parameters))
    if (name := reduction_name(operation)).startswith("arg"):
        # Of equal values the last wins, unlike in the built-in reduction.
        test = p.Comparison(names[2], ">=" if name == "argmax" else "<=", names[0])
        ends = (np.iinfo(dtypes[0]).min, np.iinfo(dtypes[0]).max) if dtypes[0].kind in "iu" else (-np.inf, np.inf)
        return ([dtypes[0].type(ends[name == "argmin"]), -1],
                [p.If(test, new, old) for old, new in zip(names[:2], names[2:], strict=True)])
    types = tuple(map(loopy_type, dtypes))
    operands = (types[0], *names) if count == 1 else (types, names[:count], names[count:])

    def values(expression: Any, table: Any) -> Sequence[Any]:
        functions.table = table
        callee = getattr(expression, "function", None)
        is_tuple = getattr(callee, "name", "").startswith("make_tuple")
        found = expression.parameters if is_tuple else expression if isinstance(expression, tuple) else [expression]
        if len(found) != count:
            raise UnsupportedError(f"the reduction {type(operation).__name__} does not give {count} expressions")
        return list(found)

    neutral = values(*operation.neutral_element(*types, callables_table=functions.table, target=functions.target))
    return neutral, values(*operation(*operands, callables_table=functions.table, target=functions.target))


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


def callee_of(call: Any) -> Any:
    return call.function.function if isinstance(call.function, ResolvedFunction) else call.function


def is_external(function: Any) -> bool:
    """Whether this entry of the table of callables stands for a function in C."""
    return isinstance(function, lp.ScalarCallable) and (
        type(function) is lp.ScalarCallable or not type(function).__module__.startswith("loopy.")
        or function.name in ("bessel_jn", "bessel_yn"))


def signature_of(function: Any) -> tuple[list[Any], list[Any]]:
    """The types of the parameters and of the results of a specialized function."""
    types = {key: numpy_type(dtype) for key, dtype in (function.arg_id_to_dtype or {}).items()
             if isinstance(key, int) and dtype is not None}
    return ([types[key] for key in sorted(types) if key >= 0],
            [types[key] for key in sorted(types, reverse=True) if key < 0])


class Functions:
    """What the calls and the free names in a kernel mean."""

    def __init__(self, unit: Any, kernel: Any) -> None:
        self.unit, self.kernel, self.table, self.target = unit, kernel, unit.callables_table, unit.target
        self.specialized: dict[tuple[Any, ...], Any] = {}

    @cached_property
    def _builder(self) -> Any:
        return self.target.get_device_ast_builder()

    @cached_property
    def _library(self) -> Mapping[str, Any]:
        return {**get_gnu_libc_callables(), **self._builder.known_callables}

    @cached_property
    def context(self) -> Any:
        return make_clbl_inf_ctx(self.table, self.unit.entrypoints)

    def find(self, call: Any) -> Any:
        """Its entry in a table of callables, or None."""
        name = getattr(callee_of(call), "name", "")
        return self.table[name] if name in self.table else self._library.get(name)

    def name_of(self, call: Any) -> str:
        """Python loopy numbers the versions of a function that it has specialized."""
        function = self.find(call)
        return str(function.name if isinstance(function, lp.ScalarCallable) else getattr(callee_of(call), "name", ""))

    def find_symbol(self, name: str) -> tuple[np.dtype[Any], str] | None:
        """The type and the C text of a name that a mangler knows."""
        found = self.kernel.mangle_symbol(self._builder, name)
        return (numpy_type(found[0]), found[1]) if found else None

    def specialize(self, call: Any, dtypes: Sequence[Type]) -> Any:
        """The scalar function for arguments of these types. None for a built-in one that Python loopy does not have."""
        function = self.find(call)
        if not isinstance(function, lp.ScalarCallable) or (is_external(function) and function.arg_id_to_dtype):
            return function
        if any(dtype is None for dtype in dtypes):
            return None
        types = {position: loopy_type(dtype) for position, dtype in enumerate(dtypes) if dtype is not None}
        key = id(function), *types.items()
        if key not in self.specialized:
            try:
                self.specialized[key] = function.with_types(constantdict(types), self.context)[0]
            except Exception as error:
                if is_external(function):
                    raise CompileError(f"Python loopy cannot specialize '{function.name}': {error}") from error
                self.specialized[key] = None
        return self.specialized[key]

    def result_types(self, call: Any, dtypes: Sequence[Type]) -> Sequence[Type]:
        function, name = self.find(call), self.name_of(call)
        if isinstance(function, lp.CallableKernel):
            return [None if formal.dtype is None else numpy_type(formal.dtype)
                    for formal in function.subkernel.args if formal.is_output]
        if not is_external(function):
            if name == "make_tuple":
                return dtypes
            if name in ("indexof", "indexof_vec"):
                return [INT32]
            if vectors := aggregates.result_types(name):
                return vectors
            if vector := next((dtype for dtype in dtypes if aggregates.is_aggregate(dtype)), None):
                return [aggregates.parts_of(vector)[0].dtype if name == "dot" else vector]
        function = self.specialize(call, dtypes)
        return signature_of(function)[1] if function else []
