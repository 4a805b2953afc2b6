"""Writes pymbolic's operators in the grammar of `.knl`, with the conversions that they have in Python loopy's C.

Each method takes the *context*: the type that Python loopy gives the plain numbers in that place.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import loopy as lp
import numpy as np
import pymbolic.primitives as p
from loopy import symbolic

from ..errors import UnsupportedError
from . import aggregates, literals
from .arithmetic import BOOL, INT8, INT32, Level, Type, Written, balance, cast, common_type, is_integer, literal_type
from .inference import Types, operands_of
from .names import type_name

_LOGICAL = {p.LogicalOr: (" or ", Level.OR), p.LogicalAnd: (" and ", Level.AND)}
_BITWISE = {p.BitwiseOr: (" | ", Level.BIT_OR), p.BitwiseXor: (" ^ ", Level.BIT_XOR),
            p.BitwiseAnd: (" & ", Level.BIT_AND)}


def _is_negation(node: Any) -> bool:
    """pymbolic has no subtraction."""
    return type(node) is p.Product and len(node.children) > 1 and type(node.children[0]) is int and (
        node.children[0] == -1)


class OperatorWriter:
    """A subclass adds the methods for names and calls."""

    def __init__(self, types: Types) -> None:
        self.types, self.is_opencl = types, isinstance(types.functions.target, lp.OpenCLTarget)
        #: OpenCL has no `bool` in memory, so what Python loopy takes for one may be a count.
        self.has_byte_bools = getattr(types.functions.target, "use_int8_for_bool", False)
        self.is_subscript = False
        #: Which part of each structure or vector is being written.
        self.part: int | None = None
        self.integers: dict[tuple[int, Type], Written] = {}
        self.methods: dict[type, Callable[[Any, Type], Written]] = {
            p.Sum: self._sum, p.Product: lambda node, context: self._product(operands_of(node), context),
            p.Quotient: self._quotient, p.FloorDiv: self._division, p.Remainder: self._division,
            p.LeftShift: self._shift, p.RightShift: self._shift, p.Power: self._power, p.Comparison: self._comparison,
            p.If: self._choice, p.BitwiseNot: self._inversion, symbolic.TypeCast: self._cast,
            p.LogicalNot: lambda node, _: Written("not " + self.visit_own(node.child).at(Level.NOT), Level.NOT, BOOL),
            p.NaN: lambda node, context: self._number((node.data_type or float)("nan"), context),
            p.CommonSubexpression: lambda node, context: self.visit(node.child, context),
            **dict.fromkeys(_LOGICAL, self._logical), **dict.fromkeys(_BITWISE, self._bitwise)}

    def visit(self, node: Any, context: Type) -> Written:
        kind = type(node)
        if kind not in self.methods:
            base = next((base for base in kind.__mro__ if base in self.methods), None)
            if base is None and not literals.is_number(node):
                raise UnsupportedError(f"an expression of the class {kind.__name__} has no equivalent")
            self.methods[kind] = self.methods[base] if base else self._number
        return self.methods[kind](node, context)

    def visit_own(self, node: Any) -> Written:
        """In the context of its own type."""
        return self.visit(node, literal_type(self.type_of(node)))

    def visit_as(self, node: Any, dtype: Type) -> Written:
        return self.convert(self.visit(node, literal_type(dtype)), dtype)

    def convert(self, operand: Written, dtype: Type) -> Written:
        is_byte = self.has_byte_bools and dtype == BOOL != operand.dtype and is_integer(operand.dtype)
        return cast(operand, INT8 if is_byte else dtype)

    def type_of(self, node: Any) -> Type:
        """As Python loopy infers it, which need not be the type that its C computes in."""
        return self.part_of(self.types.of(node))

    def part_of(self, dtype: Type) -> Type:
        if dtype is None or not aggregates.is_aggregate(dtype):
            return dtype
        if self.part is None:
            raise UnsupportedError(f"a value of the structure or vector type {dtype} stands where a number is needed")
        return aggregates.parts_of(dtype)[self.part].dtype

    def _number(self, value: Any, context: Type) -> Written:
        if self.is_subscript and isinstance(value, (int, np.integer)) and is_integer(context):
            return Written(str(int(value)), Level.ATOM if value >= 0 else Level.UNARY, INT32)
        if type(value) is not int:
            return literals.write_number(value, context)
        if (value, context) not in self.integers:
            self.integers[value, context] = literals.write_number(value, context)
        return self.integers[value, context]

    def _join(self, a: Written, symbol: str, b: Written, level: Level) -> Written:
        if (dtype := a.dtype) is not b.dtype or dtype is None or dtype.kind != "f":
            a, b, dtype = balance(a, b, self.is_subscript)
        return Written(a.at(level) + symbol + b.at(level + 1), level, dtype)

    def _promoted(self, operand: Written, beside: Type = INT32) -> Written:
        dtype = common_type(operand.dtype, beside)
        return operand._replace(dtype=dtype) if self.is_subscript and dtype == INT32 else cast(operand, dtype)

    def _sum(self, node: Any, context: Type) -> Written:
        first, *others = operands_of(node) or [0]
        total = self.visit(first, context)
        for term in others:
            if _is_negation(term):
                symbol, operand = " - ", self._product(operands_of(term)[1:], context, context)
                if operand.dtype is not None and operand.dtype.kind == "u":
                    # The negative wraps in its own width.
                    symbol, operand = " + ", Written("-" + operand.at(Level.UNARY), Level.UNARY, operand.dtype)
            elif type(term) in (int, float) and -2**31 < term < 0:
                symbol, operand = " - ", self.visit(-term, context)
            else:
                symbol, operand = " + ", self.visit(term, context)
            total = self._join(total, symbol, operand, Level.SUM)
        return total

    def _product(self, factors: list[Any], context: Type, sign: Type = None) -> Written:
        """`sign` is the type of a factor -1 that has been taken from the front."""
        first, *others = factors or [1]
        if others and type(first) is int and first == -1:
            total = self._product([others.pop(0)], context, context)
            total = Written("-" + total.at(Level.UNARY), Level.UNARY, total.dtype)
        else:
            total = self.visit(first, context)
            if sign is not None and total.dtype is not None:
                total = self._promoted(total, sign)
        for factor in others:
            total = self._join(total, "*", self.visit(factor, context), Level.PRODUCT)
        return total

    def _quotient(self, node: Any, context: Type) -> Written:
        a, b = self.visit(node.numerator, context), self.visit(node.denominator, context)
        if context is None or not (is_integer(a.dtype) and is_integer(b.dtype)):
            return self._join(a, "/", b, Level.PRODUCT)
        if context != INT32:
            return self._join(cast(a, context), "/", cast(b, context), Level.PRODUCT)
        a, b, dtype = balance(a, b)
        return Written(f"trunc_div({a.text}, {b.text})", Level.ATOM, dtype)

    def _is_never_negative(self, node: Any) -> bool:
        if isinstance(node, (int, np.integer)):
            return bool(node >= 0)
        return getattr(node, "name", "") in self.types.inames or getattr(self.type_of(node), "kind", "") == "u"

    def _division(self, node: Any, context: Type) -> Written:
        a, b = self.visit(node.numerator, INT32), self.visit(node.denominator, INT32)
        if not self.is_subscript and is_integer(dtype := self.type_of(node)) and not (
                self._is_never_negative(node.numerator) and self._is_never_negative(node.denominator)):
            # Python loopy then calls a function of the type that it has inferred.
            a, b = cast(a, dtype), cast(b, dtype)
        return self._join(a, " // " if isinstance(node, p.FloorDiv) else " % ", b, Level.PRODUCT)

    def _shift(self, node: Any, context: Type) -> Written:
        value, count = self._promoted(self.visit(node.shiftee, INT32)), self.visit(node.shift, INT32)
        if self.is_opencl and value.dtype is not None:
            # OpenCL takes the count modulo the width. One that is made of inames stays as the checks know it.
            mask = 8 * value.dtype.itemsize - 1
            if "[" in count.text or (count.text.isdigit() and int(count.text) > mask):
                count = self._join(count, " & ", Written(str(mask), Level.ATOM, INT32), Level.BIT_AND)
        if not count.text.isdigit() and not (self.is_subscript and value.dtype == INT32):
            count = cast(count, value.dtype)
        symbol = " << " if isinstance(node, p.LeftShift) else " >> "
        return Written(value.at(Level.SHIFT) + symbol + count.at(Level.SUM), Level.SHIFT, value.dtype)

    def _bitwise(self, node: Any, context: Type) -> Written:
        symbol, level = next(row for kind, row in _BITWISE.items() if isinstance(node, kind))
        total, *others = (self.visit(operand, INT32) for operand in operands_of(node))
        for operand in others:
            total = (Written(total.at(level) + symbol + operand.at(level + 1), level, BOOL)
                     if total.dtype == BOOL and operand.dtype == BOOL else self._join(total, symbol, operand, level))
        return total

    def _inversion(self, node: Any, context: Type) -> Written:
        operand = self.visit(node.child, INT32)
        operand = cast(operand, common_type(operand.dtype, INT32))
        return Written("~" + operand.at(Level.UNARY), Level.UNARY, operand.dtype)

    def _logical(self, node: Any, context: Type) -> Written:
        symbol, level = next(row for kind, row in _LOGICAL.items() if isinstance(node, kind))
        operands = operands_of(node)
        operands += [np.bool_(level == Level.AND)] * (2 - len(operands))
        return Written(symbol.join(self.visit_own(operand).at(level + 1) for operand in operands), level, BOOL)

    def _power(self, node: Any, context: Type) -> Written:
        base = self.visit(node.base, context)
        if base.dtype is not None and literals.is_number(node.exponent) and node.exponent in (0, 1, 2):
            base = self._promoted(base) if node.exponent == 2 else base
            return (Written("1", Level.ATOM, INT32), base,
                    Written(f"{base.at(Level.ATOM)}**2", Level.POWER, base.dtype))[int(node.exponent.real)]
        dtype, exponent_type = self.type_of(node), self.type_of(node.exponent)
        if dtype is None or base.dtype is None:
            exponent, dtype = self.visit(node.exponent, None), None
        elif is_integer(exponent_type):
            base, exponent = cast(base, dtype), self.visit_as(node.exponent, exponent_type)
        else:
            exponent = self.visit(node.exponent, context)
            base, exponent, dtype = balance(cast(base, common_type(base.dtype, dtype)), exponent)
        return Written(f"{base.at(Level.ATOM)}**{exponent.at(Level.UNARY)}", Level.POWER, dtype)

    def _comparison(self, node: Any, context: Type) -> Written:
        context = literal_type(self.part_of(self.types.of_sum([node.left, p.Product((-1, node.right))])))
        was_subscript, self.is_subscript = self.is_subscript, False
        left, right, _ = balance(self.visit(node.left, context), self.visit(node.right, context))
        self.is_subscript = was_subscript
        return Written(f"{left.at(Level.BIT_OR)} {node.operator} {right.at(Level.BIT_OR)}", Level.COMPARISON, BOOL)

    def _converted(self, node: Any, context: Type, dtype: Type) -> Written:
        """Python loopy writes a cast only where the type that it has inferred differs."""
        operand, own = self.visit(node, context), self.type_of(node)
        return operand if own is not None and own == dtype else self.convert(operand, dtype)

    def _choice(self, node: Any, context: Type) -> Written:
        dtype = None if self.is_subscript else self.type_of(node)
        a, b = self._converted(node.then, context, dtype), self._converted(node.else_, context, dtype)
        if a.dtype != BOOL or b.dtype != BOOL:
            a, b, dtype = balance(a, b, self.is_subscript)
        else:
            dtype = BOOL
        test = self.visit_own(node.condition)
        return Written(f"{a.at(Level.OR)} if {test.at(Level.OR)} else {b.text}", Level.CHOICE, dtype)

    def _cast(self, node: Any, context: Type) -> Written:
        dtype = self.type_of(node)
        type_name(dtype, "a cast")
        return self._converted(node.child, context, dtype)
