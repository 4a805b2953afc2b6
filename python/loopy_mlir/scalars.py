"""Converts Python's numbers to a kernel's types, and chooses types for them."""

from __future__ import annotations

import numbers
import struct
from collections.abc import Collection
from typing import Any

import numpy as np

from .errors import ArgumentError

_FORMATS = {"int8": "b", "int16": "h", "int32": "i", "int64": "q", "uint8": "B", "uint16": "H", "uint32": "I",
            "uint64": "Q"}


def to_number(name: str, value: Any, dtype: str) -> Any:
    """Python's number for `value`, if it is of a kind that `dtype` holds."""
    number = value.item() if getattr(value, "shape", None) == () else value
    if dtype == "bool":
        fits = isinstance(number, numbers.Integral) and int(number) in (0, 1)
    else:
        kind = numbers.Integral if "int" in dtype else numbers.Real if "float" in dtype else numbers.Complex
        fits = isinstance(number, kind)
    if not fits:
        shown = repr(number) if isinstance(number, numbers.Number) else f"of the type {type(value).__name__}"
        raise ArgumentError(f"'{name}' must be a scalar of the type {dtype}, but is {shown}")
    return number


def to_bytes(name: str, number: Any, dtype: str) -> bytes:
    try:
        if dtype in _FORMATS:
            return struct.pack("=" + _FORMATS[dtype], number)
        if dtype != "bfloat16":
            return np.array(number, dtype).tobytes()
        (bits,) = struct.unpack("=I", struct.pack("=f", number))
    except (struct.error, OverflowError):
        raise ArgumentError(f"{name} = {number} is out of the range of {dtype}") from None
    return struct.pack("=H", 0x7FC0 if number != number else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)


def choose_dtype(number: complex, beside: Collection[str]) -> str:
    """As in NumPy, a Python float has the precision of the arrays `beside` it."""
    if isinstance(number, bool):
        return "bool"
    if isinstance(number, int):
        return "int32" if -2**31 <= number < 2**31 else "int64" if number < 2**63 else "uint64"
    floats = {dtype for dtype in beside if "float" in dtype or "complex" in dtype}
    is_double = not floats or bool(floats & {"float64", "complex128"})
    if isinstance(number, complex):
        return "complex128" if is_double else "complex64"
    return "float64" if is_double else floats.pop() if floats in ({"float16"}, {"bfloat16"}) else "float32"
