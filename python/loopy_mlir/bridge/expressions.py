"""Writes pymbolic's expressions in the grammar of `.knl`."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable
from enum import IntEnum
from typing import Any

import loopy as lp
import numpy as np
import pymbolic.primitives as p
from loopy import symbolic
from loopy.library.reduction import ReductionOpFunction

from ..errors import UnsupportedError
from . import functions, literals
from .names import check_name, fresh_name, string_tags, type_name
from .vectors import Vectors


class Level(IntEnum):
    """How tightly a text binds."""

    CHOICE, OR, AND, NOT, COMPARISON, BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, PRODUCT, UNARY, POWER, ATOM = range(14)


Written = tuple[str, Level]

_CHAINS = {p.LogicalOr: (" or ", Level.OR), p.LogicalAnd: (" and ", Level.AND), p.BitwiseOr: (" | ", Level.BIT_OR),
           p.BitwiseXor: (" ^ ", Level.BIT_XOR), p.BitwiseAnd: (" & ", Level.BIT_AND)}
_BINARY = {p.Quotient: ("/", Level.PRODUCT), p.FloorDiv: (" // ", Level.PRODUCT), p.Remainder: (" % ", Level.PRODUCT),
           p.LeftShift: (" << ", Level.SHIFT), p.RightShift: (" >> ", Level.SHIFT)}


def _operands(node: Any) -> list[Any]:
    """The parser nests a long sum to the left, far deeper than Python or the importer can recurse."""
    tails = []
    while node.children and type(node.children[0]) is type(node) and node.children[0].children:
        tails.append(node.children[1:])
        node = node.children[0]
    return [*node.children, *(operand for tail in reversed(tails) for operand in tail)]


def _negated(node: Any) -> Any:
    """What `node` is the negative of, or None. pymbolic has no subtraction."""
    if type(node) is p.Product and len(node.children) > 1 and type(node.children[0]) is int and node.children[0] == -1:
        return node.children[1] if len(node.children) == 2 else p.Product(node.children[1:])
    return -node if type(node) in (int, float) and node < 0 else None


class ExpressionWriter:
    """Also collects the rules, functions and variables that the expressions use."""

    def __init__(self, unit: Any, kernel: Any, callees: list[str]) -> None:
        self.callables, self.kernel, self.callees = unit.callables_table, kernel, callees
        self.names = {*kernel.arg_dict, *kernel.temporary_variables, *kernel.all_inames()}
        self.vectors = Vectors(kernel, self.names)
        #: The rule and the declaration of each reduction that a client has defined.
        self.combiners: list[tuple[str, str]] = []
        self.used: set[str] = set()
        #: What has been named since this was last emptied.
        self.recent: set[str] = set()
        self.has_reductions = False
        self.rules: list[str] = []
        self.externals: dict[str, str] = {}
        self.parameters: Collection[str] = ()
        self.keeps_integer_types = True
        self.methods: dict[type, Callable[[Any], Written]] = {
            p.Variable: self._variable, p.Subscript: self._subscript, p.Sum: self._sum, p.Product: self._product,
            p.Power: self._power, p.Comparison: self._comparison, p.If: self._choice, p.Call: self._call,
            p.LogicalNot: lambda node: ("not " + self.write(node.child, Level.NOT), Level.NOT),
            p.BitwiseNot: lambda node: ("~" + self.write(node.child, Level.UNARY), Level.UNARY),
            p.Min: lambda node: self._extremum("min", node), p.Max: lambda node: self._extremum("max", node),
            p.NaN: lambda node: self._number((node.data_type or float)("nan")),
            p.CommonSubexpression: lambda node: self._visit(node.child),
            symbolic.TypeCast: lambda node: self._builtin(type_name(node.type, "a cast"), [node.child]),
            symbolic.LinearSubscript: self._linear, symbolic.Reduction: self._reduction,
            p.Lookup: lambda node: self._visit(self.vectors.select(node)),
            symbolic.SubArrayRef: self._subarray, tuple: lambda node: self._builtin("make_tuple", node),
            **dict.fromkeys(_CHAINS, self._chain), **dict.fromkeys(_BINARY, self._binary)}

    def write(self, node: Any, least: int = Level.CHOICE) -> str:
        text, level = self._visit(node)
        return text if level >= least else f"({text})"

    def write_all(self, nodes: Iterable[Any]) -> str:
        return ", ".join(map(self.write, nodes))

    def write_size(self, node: Any) -> str:
        """An extent, a stride or an offset, in which there are no casts."""
        self.keeps_integer_types = False
        text = self.write(p.Variable(node) if isinstance(node, str) else node)
        self.keeps_integer_types = True
        return text

    def _visit(self, node: Any) -> Written:
        kind = type(node)
        if kind not in self.methods:
            base = next((base for base in kind.__mro__ if base in self.methods), None)
            if base is None and not literals.is_number(node):
                raise UnsupportedError(f"an expression of the class {kind.__name__} has no equivalent")
            self.methods[kind] = self.methods[base] if base else self._number
        return self.methods[kind](node)

    def _number(self, value: Any) -> Written:
        if isinstance(value, np.integer) and not self.keeps_integer_types:
            value = int(value)
        text = literals.write_number(value)
        return text, Level.UNARY if text[0] == "-" else Level.ATOM

    def _name(self, node: Any) -> str:
        name: str = node.name
        if name in self.kernel.substitutions and name not in self.parameters and name not in self.used:
            self.rules.append(name)
        if name not in self.parameters:
            self.used.add(name)
            self.recent.add(name)
        return name if type(node) is p.Variable else "$".join([name, *string_tags(getattr(node, "tags", ()))])

    def _variable(self, node: Any) -> Written:
        name = node.name
        if name in self.vectors.parts and name not in self.parameters:
            raise UnsupportedError(f"the vector '{name}' can only go to a generator, or be read by its fields")
        if name in self.names or name in self.parameters or name in self.kernel.substitutions:
            return self._name(node), Level.ATOM
        if name in literals.NAMED:
            return self._number(literals.NAMED[name])
        raise UnsupportedError(f"'{name}' is no variable; symbols from a preamble or a mangler have no equivalent")

    def _subscript(self, node: Any) -> Written:
        if not isinstance(node.aggregate, p.Variable):
            raise UnsupportedError(f"'{node}' subscripts something that is no variable")
        array, indices = self.write(node.aggregate), node.index_tuple
        return f"{array}[{self.write_all(indices)}]" if indices else array, Level.ATOM

    def _linear(self, node: Any) -> Written:
        return f"{self.write(node.aggregate)}[[{self.write(node.index)}]]", Level.ATOM

    def _subarray(self, node: Any) -> Written:
        element = self.write(node.subscript)
        return f"[{self.write_all(node.swept_inames)}]: {element}" if node.swept_inames else element, Level.ATOM

    def _sum(self, node: Any) -> Written:
        first, *others = _operands(node) or [0]
        parts = [self.write(first, Level.SUM)]
        for term in others:
            negated = _negated(term)
            parts.append(" + " + self.write(term, Level.PRODUCT) if negated is None
                         else " - " + self.write(negated, Level.PRODUCT))
        return "".join(parts), Level.SUM

    def _product(self, node: Any) -> Written:
        first, *others = _operands(node) or [1]
        if others and type(first) is int and first == -1:
            start = "-" + self.write(others.pop(0), Level.UNARY)
        else:
            start = self.write(first, Level.PRODUCT)
        return "*".join([start, *(self.write(factor, Level.UNARY) for factor in others)]), Level.PRODUCT

    def _chain(self, node: Any) -> Written:
        symbol, level = next(row for kind, row in _CHAINS.items() if isinstance(node, kind))
        operands = _operands(node)
        if len(operands) < 2 and level in (Level.AND, Level.OR):
            operands += [level == Level.AND] * (2 - len(operands))
        return symbol.join(self.write(operand, level + 1) for operand in operands), level

    def _binary(self, node: Any) -> Written:
        symbol, level = next(row for kind, row in _BINARY.items() if isinstance(node, kind))
        left, right = (node.shiftee, node.shift) if level == Level.SHIFT else (node.numerator, node.denominator)
        return self.write(left, level) + symbol + self.write(right, level + 1), level

    def _power(self, node: Any) -> Written:
        return f"{self.write(node.base, Level.ATOM)}**{self.write(node.exponent, Level.UNARY)}", Level.POWER

    def _comparison(self, node: Any) -> Written:
        left, right = (self.write(side, Level.BIT_OR) for side in (node.left, node.right))
        return f"{left} {node.operator} {right}", Level.COMPARISON

    def _choice(self, node: Any) -> Written:
        then, test = self.write(node.then, Level.OR), self.write(node.condition, Level.OR)
        return f"{then} if {test} else {self.write(node.else_)}", Level.CHOICE

    def _reduction(self, node: Any) -> Written:
        if not node.inames:
            return self._visit(node.expr)
        self.has_reductions = True
        operands = self.write_all(node.expr if isinstance(node.expr, tuple) else [node.expr])
        name = functions.reduction_name(node.operation) or self._combiner(node)
        return (f"{'simul_reduce' if node.allow_simultaneous else 'reduce'}("
                f"{name}, [{', '.join(node.inames)}], {operands})"), Level.ATOM

    def _combiner(self, node: Any) -> str:
        taken = {*self.names, *self.kernel.substitutions, *self.callables}
        name = fresh_name(f"combine_{len(self.combiners)}", taken)
        parameters = [fresh_name(f"{side}_{k}", taken) for side in "ab" for k in range(node.operation.arg_count)]
        neutral, body = functions.define_reduction(node, parameters, self.kernel, self.callables)
        outer, self.parameters = self.parameters, parameters
        self.combiners.append((f"{name}({', '.join(parameters)}) := {self.write_all(body)}",
                               f"combiner {name} {{neutral=({self.write_all(neutral)})}}"))
        self.parameters = outer
        return name

    def _extremum(self, name: str, node: Any) -> Written:
        first, *others = node.children
        text, level = self._visit(first)
        for other in others:
            text, level = f"{self._unhidden(functions.RENAMED[name])}({text}, {self.write(other)})", Level.ATOM
        return text, level

    def _unhidden(self, name: str) -> str:
        if name in self.kernel.substitutions:
            raise UnsupportedError(f"the rule '{name}' hides the built-in function of that name; rename it")
        return name

    def _builtin(self, name: str, operands: Iterable[Any]) -> Written:
        return f"{self._unhidden(name)}({self.write_all(operands)})", Level.ATOM

    def _call(self, node: Any) -> Written:
        callee, operands = node.function, node.parameters
        if isinstance(callee, symbolic.ResolvedFunction):
            callee = callee.function
        if isinstance(callee, ReductionOpFunction):
            return functions.write_reduction_step(
                callee.reduction_op, [self.write(operand, Level.ATOM) for operand in operands]), Level.ATOM
        if not isinstance(callee, p.Variable):
            raise UnsupportedError(f"the call of '{callee}' has no equivalent")
        if callee.name in self.kernel.substitutions:
            return f"{self._name(callee)}({self.write_all(operands)})", Level.ATOM
        function = self.callables.get(callee.name)
        if isinstance(function, lp.CallableKernel):
            if callee.name not in self.callees:
                self.callees.append(callee.name)
            return self._builtin(callee.name, operands)
        if functions.is_external(function):
            name, line = functions.declare_external(function)
            if self.externals.setdefault(name, line) != line:
                raise UnsupportedError(f"the external function '{name}' is overloaded, which C cannot link")
            return self._builtin(name, operands)
        return self._library_call(function.name if function else callee.name, operands)

    def _library_call(self, name: str, operands: tuple[Any, ...]) -> Written:
        if name == "indexof":
            return self._flat_index(*operands)
        if name in functions.FORMULAS:
            texts = [self.write(operand, Level.ATOM) for operand in operands]
            return functions.FORMULAS[name].format(*texts, pi=repr(math.pi)), Level.ATOM
        return self._builtin(check_name(functions.RENAMED.get(name, name)), operands)

    def _flat_index(self, element: Any) -> Written:
        array = self.kernel.get_var_descriptor(element.aggregate.name)
        sizes = [array.offset, *(getattr(axis, "stride", lp.auto) for axis in array.dim_tags or [None])]
        if any(size is lp.auto or isinstance(size, str) for size in sizes):
            raise UnsupportedError(f"indexof needs fixed strides, which '{array.name}' does not have")
        return self._visit(p.Sum((sizes[0], *map(p.Product, zip(sizes[1:], element.index_tuple, strict=True)))))
