"""Writes numbers, and the constants that C and OpenCL have names for."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np

from .arithmetic import (
    BOOL,
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    UINT32,
    UINT64,
    Level,
    Type,
    Written,
)
from .names import type_name

_REALS = {"M_PI": math.pi, "M_PI_2": math.pi / 2, "M_PI_4": math.pi / 4, "M_1_PI": 1 / math.pi, "M_2_PI": 2 / math.pi,
          "M_2_SQRTPI": 2 / math.sqrt(math.pi), "M_SQRT2": math.sqrt(2), "M_SQRT1_2": math.sqrt(0.5), "M_E": math.e,
          "M_LN2": math.log(2), "M_LN10": math.log(10), "M_LOG2E": math.log2(math.e), "M_LOG10E": math.log10(math.e)}

NAMED: dict[str, Any] = {
    **{name: np.float64(value) for name, value in _REALS.items()},
    **{f"{name}_F": np.float32(value) for name, value in _REALS.items()},
    "INFINITY": np.float32("inf"), "HUGE_VAL": np.float64("inf"), "NAN": np.float32("nan"), "true": np.True_,
    "false": np.False_, "INT_MIN": np.int32(-2**31), "INT_MAX": np.int32(2**31 - 1), "UINT_MAX": np.uint32(2**32 - 1),
    "LONG_MIN": np.int64(-2**63), "LONG_MAX": np.int64(2**63 - 1), "ULONG_MAX": np.uint64(2**64 - 1),
    "FLT_MAX": np.finfo("f4").max, "FLT_MIN": np.finfo("f4").tiny, "FLT_EPSILON": np.finfo("f4").eps,
    "DBL_MAX": np.finfo("f8").max, "DBL_MIN": np.finfo("f8").tiny, "DBL_EPSILON": np.finfo("f8").eps}


def is_number(value: Any) -> bool:
    return isinstance(value, (numbers.Integral, float, complex, np.generic))


def inferred_type(value: Any) -> np.dtype[Any]:
    """Python loopy infers the narrower type if that holds the number."""
    if isinstance(value, np.generic):
        return value.dtype
    if isinstance(value, int):
        return INT32 if -2**31 <= value < 2**31 else INT64 if value < 2**63 else UINT64
    is_single = all(abs(part) < 2.0**128 and float(np.float32(part)) == part or math.isinf(part)
                    for part in (value.real, value.imag))
    if isinstance(value, complex):
        return COMPLEX64 if is_single else COMPLEX128
    return FLOAT32 if is_single else FLOAT64


def write_plain(value: Any) -> str:
    """A number, or nested lists of them, without a type. It may start with a minus sign."""
    if isinstance(value, list):
        return f"[{', '.join(map(write_plain, value))}]"
    if isinstance(value, complex):
        return f"complex({write_plain(value.real)}, {write_plain(value.imag)})"
    if isinstance(value, float) and not math.isfinite(value):
        # Arithmetic says the same as INFINITY and NAN, and no variable can hide it.
        return "(0.0/0.0)" if math.isnan(value) else "(1.0/0.0)" if value > 0 else "(-1.0/0.0)"
    return repr(value)


def write_typed(value: Any, dtype: Type) -> Written:
    """One of Python's numbers."""
    text = write_plain(value)
    if dtype is not None and dtype.char in "fd" and math.isfinite(value):
        text = f"{float(value)!r}{dtype.char}"
    elif dtype is not None and dtype != (BOOL if isinstance(value, bool) else INT32):
        text = f"{type_name(dtype, f'the constant {value}')}({text})"
    return Written(text, Level.UNARY if text[0] == "-" else Level.ATOM, dtype)


def write_number(value: Any, context: Type) -> Written:
    """As in Python loopy's C: NumPy's scalars have a suffix, and Python's take the type of their context."""
    if isinstance(value, np.integer):
        # The suffix is `l` from 32 unsigned bits on.
        is_signed, is_long = value.dtype.kind == "i", np.iinfo(value.dtype).max >= 2**31
        return write_typed(int(value), [[UINT32, UINT64], [INT32, INT64]][is_signed][is_long])
    if isinstance(value, np.generic):
        return write_typed(value.item(), value.dtype)
    if context is None:
        return write_typed(value, None)
    if isinstance(value, complex):
        return write_typed(value, COMPLEX128 if context == FLOAT64 else inferred_type(value))
    if isinstance(value, float) and not math.isfinite(value):
        return write_typed(value, FLOAT32 if context == INT32 else context)
    if context != INT32:
        return write_typed(float(value), context)
    return write_typed(value, BOOL) if isinstance(value, bool) else write_typed(int(value), inferred_type(int(value)))
