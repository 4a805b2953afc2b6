#!/usr/bin/env python3
"""Runs the four kernels with their schedules, and compares them with NumPy.

usage: verify.py [TARGET | FOLDER]

A folder holds libraries that were compiled elsewhere, such as compaction.so.
"""

import math
import sys
from pathlib import Path

import loopy_mlir
import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).parent
N = 100_003


def build(name: str, where: str) -> loopy_mlir.Kernel:
    if Path(where).is_dir():
        return loopy_mlir.load(Path(where) / f"{name}.so")
    return loopy_mlir.compile(HERE / f"{name}.knl", [f"@{HERE / name}.flags"], target=where)


def philox(counters: NDArray[np.uint64], key: int) -> NDArray[np.float64]:
    """The first number of Philox 2x32 for each counter (i, 0)."""
    left, right = counters, np.zeros_like(counters)
    for step in range(10):
        high, low = np.divmod(left * np.uint64(0xD256D193), np.uint64(2**32))
        left, right = high ^ right ^ np.uint64((key + step * 0x9E3779B9) % 2**32), low
    return left.astype(np.float64) / 2**32


def main(where: str = "cpu") -> None:
    random = np.random.default_rng(0)
    x = random.standard_normal(N, np.float32)
    found = build("compaction", where)(x=x)
    np.testing.assert_array_equal(found["kept"][:found["count"]], x[x > 0])

    key = random.integers(0, 256, N, np.int32)
    order = build("counting_sort", where)(key=key)["order"]
    np.testing.assert_array_equal(key[order], np.sort(key))
    np.testing.assert_array_equal(np.sort(order), np.arange(N))

    # With this mean, the mean of the squares would lose the variance to rounding.
    x += 1000
    found = build("variance", where)(x=x)
    np.testing.assert_allclose([found["mean"], found["variance"]], [x.mean(dtype=float), x.var(dtype=float)], rtol=1e-4)

    integral = build("monte_carlo", where)(n=N, seed=7)["integral"]
    np.testing.assert_allclose(integral, np.exp(-philox(np.arange(N, dtype=np.uint64), 7) ** 2).mean(), rtol=1e-5)
    np.testing.assert_allclose(integral, math.sqrt(math.pi) / 2 * math.erf(1), rtol=5e-3)
    print(f"all four are right on {where}")


if __name__ == "__main__":
    main(*sys.argv[1:])
