"""C's conversions, spelled as casts. Python loopy's values are those of the C that it writes, not NumPy's."""

from __future__ import annotations

import functools
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

#: None where a type is not known. Nothing is converted there.
Type: TypeAlias = "np.dtype[Any] | None"

BOOL, INT8, INT32, INT64, UINT32, UINT64, FLOAT32, FLOAT64, COMPLEX64, COMPLEX128 = map(
    np.dtype, ["?", "i1", "i4", "i8", "u4", "u8", "f4", "f8", "c8", "c16"])


class Level(IntEnum):
    """How tightly a text binds."""

    CHOICE, OR, AND, NOT, COMPARISON, BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, PRODUCT, UNARY, POWER, ATOM = range(14)


class Written(NamedTuple):
    text: str
    level: Level
    dtype: Type

    def at(self, least: int) -> str:
        return self.text if self.level >= least else f"({self.text})"


def is_integer(dtype: Type) -> bool:
    return dtype is not None and dtype.kind in "biu"


@functools.cache
def real_part(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.empty(0, dtype).real.dtype


def literal_type(stored: Type) -> Type:
    """The type that Python loopy gives each plain number in an expression that is stored as `stored`."""
    if stored is None:
        return None
    return INT32 if stored.kind in "biu" else FLOAT64 if stored.char in "dD" else FLOAT32


@functools.cache
def common_type(a: Type, b: Type) -> Type:
    """The result of C's usual arithmetic conversions."""
    if a is None or b is None:
        return None
    if inexact := [dtype for dtype in (a, b) if dtype.kind in "fc"]:
        return np.result_type(*inexact)
    return max((INT32 if dtype.itemsize < 4 else dtype for dtype in (a, b)),
               key=lambda dtype: (dtype.itemsize, dtype.kind == "u"))


def cast(operand: Written, dtype: Type) -> Written:
    if dtype is None or (operand.dtype is not None and operand.dtype == dtype):
        return operand
    return Written(f"{dtype.name}({operand.text})", Level.ATOM, dtype)


def _beside(operand: Written, other: Written, dtype: np.dtype[Any]) -> Written:
    """Converts `operand` to `dtype`, unless promotion with `other` does that."""
    assert operand.dtype is not None
    if other.dtype == dtype and (operand.text.isdigit() or (operand.dtype.kind == dtype.kind != "u"
                                                            and operand.dtype.itemsize >= 4)):
        return operand
    return cast(operand, dtype if operand.dtype.kind == "c" else real_part(dtype))


def balance(a: Written, b: Written, is_subscript: bool = False) -> tuple[Written, Written, Type]:
    """Two operands whose promotion in `.knl` is C's, and that type. Signed subscripts are exact as they stand."""
    dtype = common_type(a.dtype, b.dtype)
    if dtype is None or (is_subscript and dtype.kind == "i") or a.dtype == b.dtype == dtype:
        return a, b, dtype
    a = _beside(a, b, dtype)
    return a, _beside(b, a, dtype), dtype
