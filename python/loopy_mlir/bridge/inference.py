"""Infers the types that Python loopy would. Its own inference takes longer than all of our compilation."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import loopy as lp
import numpy as np
import pymbolic.primitives as p
from loopy import symbolic
from loopy.kernel.instruction import MultiAssignmentBase
from loopy.library.reduction import ReductionOpFunction
from loopy.type_inference import TypeInferenceMapper

from . import aggregates, literals
from .arithmetic import BOOL, FLOAT32, FLOAT64, INT32, Type
from .functions import Functions, callee_of
from .names import numpy_type

#: After 2025.2, a literal no longer widens the result of `//` and `%`.
_DIVIDES_AS_NUMPY = "map_floor_div" in vars(TypeInferenceMapper)
#: A cycle whose types have not settled by then keeps those that it has.
_MOST_CHANGES = 16


def operands_of(node: Any) -> list[Any]:
    """Of a sum, a product or the like. C gets them without parentheses, and they may nest too deep to recurse."""
    found, pending, kind = [], [node], type(node)
    while pending:
        if type(operand := pending.pop()) is kind:
            pending += reversed(operand.children)
        else:
            found.append(operand)
    return found


@functools.cache
def _promote(a: np.dtype[Any], b: np.dtype[Any]) -> np.dtype[Any]:
    if a.names or b.names:
        return a if a.names else b
    return FLOAT32 if {a, b} == {INT32, FLOAT32} else np.promote_types(a, b)


def combine(dtypes: Iterable[Type]) -> Type:
    result = None
    for dtype in reversed(list(dtypes)):
        if dtype is None:
            return None
        result = dtype if result is None or result is dtype else _promote(result, dtype)
    return result


class Types:
    """The types of a kernel's variables and expressions. `given` has those of some that the kernel leaves open."""

    def __init__(self, kernel: Any, functions: Functions, given: Mapping[str, Type]) -> None:
        self.kernel, self.functions = kernel, functions
        self.index_type = numpy_type(kernel.index_dtype)
        self.inames = kernel.all_inames()
        self.variables: dict[str, Type] = {
            variable.name: given.get(variable.name) if variable.dtype in (None, lp.auto) else numpy_type(variable.dtype)
            for variable in (*kernel.args, *kernel.temporary_variables.values())}
        self.variables |= {name: table.initializer.dtype for name, table in kernel.temporary_variables.items()
                           if table.initializer is not None and self.variables[name] is None}
        self.parameters: Mapping[str, Type] = {}
        self.known: dict[int, tuple[Any, Type]] = {}
        self.rules: dict[tuple[Any, ...], Type] = {}
        self.read: set[str] = set()
        self.methods: dict[type, Callable[[Any], Type]] = {
            p.Variable: self._variable, p.Sum: self._sum, p.Product: self._sum, p.Quotient: self._quotient,
            p.FloorDiv: self._division, p.Remainder: self._division, p.Lookup: self._lookup,
            p.Power: lambda node: self.of_all([node.base, node.exponent]),
            p.If: lambda node: self.of_all([node.condition, node.then, node.else_]),
            p.NaN: lambda node: np.dtype(node.data_type or FLOAT32),
            symbolic.TypeCast: lambda node: numpy_type(node.type),
            symbolic.SubArrayRef: lambda node: self.of(node.subscript),
            **dict.fromkeys([p.Subscript, symbolic.LinearSubscript], lambda node: self.of(node.aggregate)),
            **dict.fromkeys([p.Comparison, p.LogicalNot, p.LogicalAnd, p.LogicalOr], lambda node: BOOL),
            **dict.fromkeys([p.BitwiseNot, p.CommonSubexpression], lambda node: self.of(node.child)),
            **dict.fromkeys([p.LeftShift, p.RightShift], lambda node: self.of_all([node.shiftee, node.shift])),
            **dict.fromkeys([p.BitwiseAnd, p.BitwiseOr, p.BitwiseXor, p.Min, p.Max],
                            lambda node: self.of_all(operands_of(node))),
            **dict.fromkeys([p.Call, symbolic.Reduction], lambda node: next(iter(self.of_values(node)), None))}
        self._infer()

    def of(self, node: Any) -> Type:
        kind = type(node)
        if kind is p.Variable:
            return self._variable(node)
        if kind not in self.methods:
            base = next((base for base in kind.__mro__ if base in self.methods), None)
            self.methods[kind] = (self.methods[base] if base else literals.inferred_type if literals.is_number(node)
                                  else lambda node: None)
        if id(node) not in self.known:
            self.known[id(node)] = node, self.methods[kind](node)
        return self.known[id(node)][1]

    def of_all(self, nodes: Iterable[Any]) -> Type:
        return combine(map(self.of, nodes))

    def of_sum(self, terms: Sequence[Any]) -> Type:
        """Small integers count only among integers."""
        others = [self.of(term) for term in terms if not isinstance(term, (int, np.integer)) or abs(int(term)) >= 1024]
        are_integers = len(others) < len(terms) and all(dtype is not None and dtype.kind in "iu" for dtype in others)
        return self.of_all(terms) if are_integers else combine(others)

    def of_values(self, node: Any) -> Sequence[Type]:
        """Of a right side, which may have several."""
        if isinstance(node, tuple):
            return [self.of(value) for value in node]
        if isinstance(node, symbolic.Reduction):
            dtypes = self.of_values(node.expr)
            if any(dtype is None for dtype in dtypes) or len(dtypes) != node.operation.arg_count:
                return [None] * node.operation.arg_count
            return [numpy_type(dtype) for dtype in node.operation.result_dtypes(*map(lp.types.NumpyType, dtypes))]
        if not isinstance(node, p.Call):
            return [self.of(node)]
        callee = callee_of(node)
        name = getattr(callee, "name", "")
        dtypes = tuple(map(self.of, node.parameters))
        if isinstance(callee, ReductionOpFunction):
            return dtypes[:2]
        if name in self.kernel.substitutions:
            return [self._rule(name, dtypes)]
        return self.functions.result_types(node, dtypes)

    @contextmanager
    def within_rule(self, parameters: Mapping[str, Type]) -> Iterator[None]:
        outer = self.parameters, self.known
        self.parameters, self.known = parameters, {}
        try:
            yield
        finally:
            self.parameters, self.known = outer

    def _rule(self, name: str, dtypes: tuple[Type, ...]) -> Type:
        if (name, *dtypes) not in self.rules:
            rule = self.kernel.substitutions[name]
            with self.within_rule(dict(zip(rule.arguments, dtypes, strict=False))):
                self.rules[(name, *dtypes)] = self.of(rule.expression)
        return self.rules[(name, *dtypes)]

    def _variable(self, node: Any) -> Type:
        name = node.name
        if name in self.parameters:
            return self.parameters[name]
        if name in self.variables:
            self.read.add(name)
            return self.variables[name]
        if name in self.inames:
            return self.index_type
        if name in self.kernel.substitutions:
            return self._rule(name, ())
        if name in literals.NAMED:
            return literals.inferred_type(literals.NAMED[name])
        return symbol[0] if (symbol := self.functions.find_symbol(name)) else None

    def _sum(self, node: Any) -> Type:
        return self.of_sum(operands_of(node) or [0])

    def _quotient(self, node: Any) -> Type:
        dtypes = [self.of(node.numerator), self.of(node.denominator)]
        return FLOAT64 if all(dtype is not None and dtype.kind in "iu" for dtype in dtypes) else combine(dtypes)

    def _division(self, node: Any) -> Type:
        sides = [node.numerator, node.denominator]
        return self.of_all(_DIVIDES_AS_NUMPY and [side for side in sides if type(side) is not int] or sides)

    def _lookup(self, node: Any) -> Type:
        whole = self.of(node.aggregate)
        return None if whole is None else aggregates.field_of(whole, node)[0]

    def _infer(self) -> None:
        """A variable has the promotion of all that is assigned to it."""
        assigned: dict[str, dict[str, Type]] = {
            name: {} for name, dtype in self.variables.items()
            if dtype is None and not getattr(self.kernel.arg_dict.get(name), "is_input", False)}
        writers = {instruction.id: instruction for instruction in self.kernel.instructions
                   if isinstance(instruction, MultiAssignmentBase)
                   and not assigned.keys().isdisjoint(instruction.assignee_var_names())} if assigned else {}
        readers: dict[str, dict[str, None]] = defaultdict(dict)
        changes: Counter[str] = Counter()
        pending = dict.fromkeys(writers)

        def update(name: str, dtype: Type) -> None:
            old = self.variables[name]
            if changes[name] < _MOST_CHANGES and (old is not dtype if old is None or dtype is None else old != dtype):
                self.variables[name] = dtype
                changes[name] += 1
                pending.update(readers[name])

        while pending:
            for writer in list(pending):
                del pending[writer]
                self.known, self.rules, self.read = {}, {}, set()
                dtypes = [*self.of_values(writers[writer].expression), *[None] * len(writers[writer].assignees)]
                for name in self.read & assigned.keys():
                    readers[name][writer] = None
                targets = zip(writers[writer].assignees, writers[writer].assignee_var_names(), dtypes, strict=False)
                # Of two elements of one array, the first decides.
                for name, dtype in {name: dtype for target, name, dtype in reversed(list(targets))
                                    if name in assigned and not isinstance(target, p.Lookup)}.items():
                    assigned[name][writer] = dtype
                    update(name, combine(dtype for dtype in assigned[name].values() if dtype is not None))
            if not pending:
                # The importer infers what depends on an open type.
                for name in [name for name, found in assigned.items() if combine(found.values()) is None]:
                    del assigned[name]
                    update(name, None)
        self.known, self.rules = {}, {}
