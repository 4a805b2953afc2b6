"""Writes numbers, and the constants that C and OpenCL have names for."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np

from .names import type_name

_REALS = {"M_PI": math.pi, "M_PI_2": math.pi / 2, "M_PI_4": math.pi / 4, "M_1_PI": 1 / math.pi, "M_2_PI": 2 / math.pi,
          "M_2_SQRTPI": 2 / math.sqrt(math.pi), "M_SQRT2": math.sqrt(2), "M_SQRT1_2": math.sqrt(0.5), "M_E": math.e,
          "M_LN2": math.log(2), "M_LN10": math.log(10), "M_LOG2E": math.log2(math.e), "M_LOG10E": math.log10(math.e)}

NAMED: dict[str, Any] = {
    **_REALS, **{f"{name}_F": np.float32(value) for name, value in _REALS.items()},
    "INFINITY": math.inf, "HUGE_VAL": math.inf, "NAN": math.nan, "true": True, "false": False,
    "INT_MIN": -2**31, "INT_MAX": 2**31 - 1, "LONG_MIN": -2**63, "LONG_MAX": 2**63 - 1,
    "FLT_MAX": np.finfo("f4").max, "FLT_MIN": np.finfo("f4").tiny, "FLT_EPSILON": np.finfo("f4").eps,
    "DBL_MAX": np.finfo("f8").max, "DBL_MIN": np.finfo("f8").tiny, "DBL_EPSILON": np.finfo("f8").eps}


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


def write_number(value: Any) -> str:
    """One of NumPy's scalars keeps its type, and Python's take that of their context."""
    if isinstance(value, np.generic):
        return f"{type_name(value.dtype, f'the constant {value}')}({write_plain(value.item())})"
    return write_plain(value)


def is_number(value: Any) -> bool:
    return isinstance(value, (numbers.Integral, float, complex, np.generic))
