"""Evaluates the formulas of the statistics, which have Python's syntax, in exact arithmetic."""

from __future__ import annotations

import ast
import functools
import math
import operator
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from .errors import ArgumentError

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: Fraction, ast.Pow: operator.pow,
    ast.USub: operator.neg, ast.Eq: operator.eq, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt,
    ast.GtE: operator.ge, ast.And: all, ast.Or: any}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"_floor": math.floor, "_ceil": math.ceil, "_min": min, "_max": max}


@functools.lru_cache(1024)
def _parse(formula: str) -> ast.expr:
    # A parameter may be called `lambda`, so each name gets an underscore in front.
    return ast.parse(re.sub(r"\b(?!(?:if|else|and|or)\b)(?=[A-Za-z_])", "_", formula), mode="eval").body


def _value(node: ast.expr, values: Mapping[str, int]) -> Any:
    # A long sum nests to the left.
    pending = []
    while isinstance(node, ast.BinOp):
        pending.append(node)
        node = node.left
    total = _operand(node, values)
    for step in reversed(pending):
        total = _OPERATORS[type(step.op)](total, _value(step.right, values))
    return total


def _operand(node: ast.expr, values: Mapping[str, int]) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name) if name[1:] in values:
            return operator.index(values[name[1:]])
        case ast.Name(name):
            raise ArgumentError(f"the count depends on '{name[1:]}', whose value is not given")
        case ast.UnaryOp(op, operand):
            return _OPERATORS[type(op)](_value(operand, values))
        case ast.BoolOp(op, operands):
            return _OPERATORS[type(op)](_value(operand, values) for operand in operands)
        case ast.Compare(left, [op], [right]):
            return _OPERATORS[type(op)](_value(left, values), _value(right, values))
        case ast.IfExp(test, then, otherwise):
            return _value(then if _value(test, values) else otherwise, values)
        case ast.Call(ast.Name(name), operands):
            return _FUNCTIONS[name](*(_value(operand, values) for operand in operands))
    raise ValueError(f"cannot evaluate '{ast.unparse(node)}'")


def evaluate_formula(formula: str, values: Mapping[str, int]) -> int:
    value = _value(_parse(formula), values)
    if value < 0 or value != int(value):
        raise ArgumentError(f"the count {formula} does not hold for {dict(values)}; see the kernel's assumptions")
    return int(value)
