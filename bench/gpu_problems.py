"""The sizes, inputs and reference results of the GPU benchmarks. Arrays are PyTorch tensors."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Problem:
    sizes: dict[str, int]
    dtype: str
    # An input without axes is a scalar.
    inputs: dict[str, tuple[int, ...]]
    output: str
    # Takes the inputs as float64.
    reference: Callable[..., Any]
    # What its tuned schedule is measured against: "copy" or "cublas". Without either it has none.
    ceiling: str = "copy"
    # The kernel whose tuned schedule it borrows. It then has no plain one.
    schedule: str = ""


def wave(u: Any, old: Any, speed: Any) -> Any:
    n = old.shape[0]

    def at(z: int, y: int, x: int) -> Any:
        return u[4 + z:4 + z + n, 4 + y:4 + y + n, 4 + x:4 + x + n]

    laplacian = -8.541667 * at(0, 0, 0)
    for r, weight in enumerate((1.6, -0.2, 0.025396825, -0.0017857143), 1):
        laplacian += weight * sum(at(s, 0, 0) + at(0, s, 0) + at(0, 0, s) for s in (-r, r))
    return 2 * at(0, 0, 0) - old + speed * laplacian


def sem(u: Any, g: Any, d: Any) -> Any:
    einsum = importlib.import_module("torch").einsum
    slopes = [einsum(axes, d, u) for axes in ("im,ekjm->ekji", "jm,ekmi->ekji", "km,emji->ekji")]
    fluxes = [sum(g[:, part] * slope for part, slope in zip(row, slopes, strict=True))
              for row in ((0, 1, 2), (1, 3, 4), (2, 4, 5))]
    return sum(einsum(axes, d, flux)
               for axes, flux in zip(("mi,ekjm->ekji", "mj,ekmi->ekji", "mk,emji->ekji"), fluxes, strict=True))


def nbody(p: Any, q: Any) -> Any:
    def potential(points: Any) -> Any:
        squares: Any = sum((points[axis, :, None] - q[axis]) ** 2 for axis in range(3))
        return (q[3] / (squares + 0.015625).sqrt()).sum(1)

    return importlib.import_module("torch").cat([potential(points) for points in p.split(1024, 1)])


def product(n: int, schedule: str = "") -> Problem:
    return Problem({"n": n}, "float32", {"a": (n, n), "b": (n, n)}, "c", lambda a, b: a @ b, "cublas", schedule)


PROBLEMS = {
    "triad": Problem({"n": 2**28}, "float32", {"alpha": (), "x": (2**28,), "y": (2**28,)}, "z",
                     lambda alpha, x, y: alpha * x + y),
    "gemv": Problem({"n": 16384}, "float32", {"a": (16384, 16384), "x": (16384,)}, "y", lambda a, x: a @ x),
    "transpose": Problem({"n": 16384}, "float32", {"a": (16384, 16384)}, "b", lambda a: a.T),
    "wave": Problem({"n": 512}, "float32", {"u": (520,) * 3, "old": (512,) * 3, "speed": (512,) * 3}, "fresh", wave),
    "sem": Problem({"elements": 65536}, "float64", {"u": (65536, 8, 8, 8), "g": (65536, 6, 8, 8, 8), "d": (8, 8)},
                   "out", sem),
    "nbody": Problem({"n": 131072}, "float32", {"p": (4, 131072), "q": (4, 131072)}, "phi", nbody, ceiling=""),
    "sgemm": product(4096),
    "sgemm_ragged": product(4000, schedule="sgemm"),
}
