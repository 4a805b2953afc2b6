"""Compares every math function on a target with the C library's long double version.

Usage: accuracy.py TARGET FOLDER TYPE. Prints the largest error of each function, and fails if one is too large.
"""

import ctypes
import sys

import numpy as np
from harness import ON_GRID, run

real = np.dtype(sys.argv[3]).type
info = np.finfo(real)

# The limit in units of the last place, for the functions with one, two and three arguments.
UNARY = dict(acos=3, acosh=3, asin=3, asinh=3, atan=3, atanh=3, cbrt=1, ceil=0, cos=3, cosh=2, erf=2, erfc=6, exp=1,
             exp2=1, expm1=2, fabs=0, floor=0, lgamma=6, log=1, log10=1, log1p=2, log2=1, logb=0, rint=0,
             round=0, sin=3, sinh=3, sqrt=1, tan=4, tanh=3, tgamma=8, trunc=0, j0=8, j1=8, y0=8, y1=8)
BINARY = dict(atan2=3, copysign=0, fdim=0.5, fmax=0, fmin=0, fmod=0, hypot=2, pow=16, remainder=0)
LIMITS = {**UNARY, **BINARY, "fma": 1, "ldexp": 0, "nextafter": 0}


def count_arguments(name):
    return 1 if name in UNARY else 3 if name == "fma" else 2


def get_source():
    lines = []
    for row, name in enumerate(LIMITS):
        operands = ["x[i]", "k[i]" if name == "ldexp" else "y[i]", "z[i]"][:count_arguments(name)]
        lines.append(f"out[{row}, i] = {name}({', '.join(operands)})")
    return "\n".join(["kernel library", "domain {[i]: 0 <= i < n}", f"arg x, y, z: {info.dtype}[n]", "arg k: int32[n]",
                      "begin", *lines, "end"])


def make_inputs():
    rng = np.random.default_rng(0)
    edges = np.array([0, 0.5, 1, 2, 2.5, 3, 10, 12, 1000, 1e-20, 1 - info.eps, 1 + info.eps, np.pi, np.pi / 2,
                      info.tiny * 4, info.max / 4, np.log(info.max) - 0.01, np.inf, np.nan])
    edges = np.concatenate([edges, -edges])

    def scatter():
        spread = np.exp2(rng.uniform(info.minexp, info.maxexp - 1, 800)) * rng.choice([-1, 1], 800)
        return np.concatenate([spread, *(rng.uniform(-bound, bound, 600) for bound in (1, 3, 30, 170, 2e6))])

    first = np.concatenate([np.repeat(edges, len(edges)), scatter()]).astype(real)
    second = np.concatenate([np.tile(edges, len(edges)), scatter()]).astype(real)
    third = np.where(rng.random(len(first)) < 0.5, -first * second, rng.permutation(first))
    return first, second, third, rng.integers(-info.maxexp, info.maxexp, len(first), np.int32)


class LongDouble(ctypes.c_longdouble):
    """ctypes would round a plain c_longdouble result to a Python float."""


def get_reference(name):
    if name == "nextafter":
        return np.nextafter(x, y).astype(np.longdouble)
    function = getattr(ctypes.CDLL("libm.so.6"), name + "l")
    function.restype = LongDouble
    columns = [x, n if name == "ldexp" else y, z][:count_arguments(name)]
    function.argtypes = [ctypes.c_int if column is n else ctypes.c_longdouble for column in columns]
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return np.frombuffer(b"".join(bytes(function(*row)) for row in rows), np.longdouble)


def measure(name, have):
    want = get_reference(name)
    rounded = want.astype(real)
    scale = abs(rounded)
    if name == "lgamma":  # Like most libraries, only absolutely precise at its negative zeros.
        scale = np.where(x < 0, np.maximum(scale, 8), scale)
    if name in ("j0", "j1", "y0", "y1"):  # Precise relative to the amplitude.
        scale = np.where(abs(x) > 0.5, np.maximum(scale, abs(x) ** real(-0.5)), scale)
    error = abs(have - want) / np.spacing(scale)
    error[np.isnan(error)] = np.inf
    error[(have == rounded) & ~np.isfinite(have) | np.isnan(have) & np.isnan(want)] = 0
    if name not in ("fmin", "fmax"):
        error[(want == 0) & (np.signbit(have) != np.signbit(want))] = np.inf
    # A device may flush subnormal numbers to zero.
    error[(want != 0) & (abs(want) < info.tiny) & (abs(have) <= info.tiny)] = 0
    if name == "fma":
        error[(abs(x * y) < info.tiny / info.eps**2) | np.isinf(x * y) & np.isfinite(want)] = 0
    return error, want


np.seterr(all="ignore")
x, y, z, n = make_inputs()
results = run(get_source(), ON_GRID, x=x, y=y, z=z, k=n)["out"]

failures = 0
for (name, limit), have in zip(LIMITS.items(), results, strict=True):
    error, want = measure(name, have)
    at = error.argmax()
    print(f"{name}: {error[at]:.1f} ulp")
    if error[at] > limit:
        failures += 1
        print(f"  FAIL at {x[at]!r}, {y[at]!r}, {z[at]!r}, {n[at]}: {have[at]!r}, not {want[at]!r}")
sys.exit(failures > 0)
