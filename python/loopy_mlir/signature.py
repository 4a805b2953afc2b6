"""The arguments of a compiled kernel, and the integer expressions in their shapes."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .errors import ArgumentError

#: An integer, the name of a scalar argument, or an operation followed by its operands.
Expression: TypeAlias = "int | str | tuple[Any, ...]"

ITEM_SIZES = {"bool": 1, "int8": 1, "int16": 2, "int32": 4, "int64": 8, "uint8": 1, "uint16": 2, "uint32": 4,
              "uint64": 8, "float16": 2, "bfloat16": 2, "float32": 4, "float64": 8, "complex64": 8, "complex128": 16}

_OPERATIONS: dict[str, Callable[..., int]] = {
    "+": lambda *terms: sum(terms), "*": lambda *factors: math.prod(factors), "-": operator.sub,
    "//": lambda a, b: a // b if b else 0, "%": lambda a, b: a % b if b else 0,
    "min": lambda *values: min(values), "max": lambda *values: max(values)}


def dtype_name(dtype: Any) -> str:
    name = dtype if isinstance(dtype, str) and dtype in ITEM_SIZES else np.dtype(dtype).name
    if name not in ITEM_SIZES:
        raise ArgumentError(f"kernels have no type {name}")
    return name


def evaluate(expression: Expression, values: Mapping[str, int]) -> int:
    if isinstance(expression, tuple):
        return _OPERATIONS[expression[0]](*(evaluate(operand, values) for operand in expression[1:]))
    return values[expression] if isinstance(expression, str) else expression


def names_in(expression: Expression | None) -> set[str]:
    if isinstance(expression, tuple):
        return {name for operand in expression[1:] for name in names_in(operand)}
    return {expression} if isinstance(expression, str) else set()


def show(expression: Expression | None) -> str:
    if not isinstance(expression, tuple):
        return "?" if expression is None else str(expression)
    name, *operands = expression
    if name.isalpha():
        return f"{name}({', '.join(map(show, operands))})"
    return f" {name} ".join(f"({show(x)})" if isinstance(x, tuple) and name != "+" else show(x) for x in operands)


def solve(expression: Expression, values: Mapping[str, int], unknown: str, goal: int) -> int | None:
    """The only value of `unknown` that gives `goal`. The expression is linear in it, or grows with it from 0 on."""
    def at(value: int) -> int:
        return evaluate(expression, {**values, unknown: value})

    def is_only_solution(value: int) -> bool:
        return at(value) == goal != at(value + 1) and (value == 0 or at(value - 1) != goal)

    if (slope := at(1) - at(0)) and is_only_solution(guess := (goal - at(0)) // slope):
        return guess
    low, high = 0, 1 << 63
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if at(middle) < goal else (low, middle)
    return low if is_only_solution(low) else None


@dataclass(frozen=True)
class Argument:
    name: str
    dtype: str
    is_input: bool
    is_output: bool
    #: None for a scalar. The first extent is None where the kernel does not know it.
    shape: tuple[Expression | None, ...] | None = None
    #: These two count elements.
    strides: tuple[Expression, ...] = ()
    offset: Expression = 0
    #: Whether the kernel is known to write every element.
    is_overwritten: bool = False

    @property
    def is_parameter(self) -> bool:
        return self.shape is None and "int" in self.dtype

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype}" + ("" if self.shape is None else f"[{', '.join(map(show, self.shape))}]")


@dataclass(frozen=True)
class Signature:
    name: str
    arguments: tuple[Argument, ...]

    def __str__(self) -> str:
        outputs = ", ".join(argument.name for argument in self.arguments if argument.is_output)
        return f"{self.name}({', '.join(map(str, self.arguments))}) -> {outputs or 'nothing'}"


def read_signature(description: Mapping[str, Any]) -> Signature:
    """From one kernel of `loopy_describe`."""
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    return Signature(description["name"], tuple(
        Argument(row["name"], row["dtype"], row["input"], row["output"], frozen(row.get("shape")),
                 frozen(row.get("strides", [])), frozen(row.get("offset", 0)), row.get("overwritten", False))
        for row in description["arguments"]))
