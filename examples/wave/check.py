#!/usr/bin/env python3
"""Compares a field that the solver wrote with NumPy's solution.

usage: check.py CELLS STEPS FILE
"""

import sys

import numpy as np
from numpy.typing import NDArray


def solve(n: int, steps: int) -> NDArray[np.float64]:
    z, y, x = np.ogrid[:n, :n, :n]
    now: NDArray[np.float64] = np.exp(-50 * ((z / n - 0.4) ** 2 + (y / n - 0.5) ** 2 + (x / n - 0.3) ** 2))
    before, courant = now, np.where(z < n // 2, 0.3, 0.45)
    for _ in range(steps):
        padded = np.pad(now, 2)
        laplacian = sum(weight * np.roll(padded, shift, axis)[2:-2, 2:-2, 2:-2] / 12
                        for axis in range(3) for shift, weight in enumerate((-1, 16, -30, 16, -1), -2))
        before, now = now, 2 * now - before + courant**2 * laplacian
    return now


def main() -> int:
    n, steps = int(sys.argv[1]), int(sys.argv[2])
    expected = solve(n, steps)
    field = np.fromfile(sys.argv[3], np.float32).reshape(n, n, n)
    error = np.abs(field - expected).max() / np.abs(expected).max()
    print(f"relative error {error:.1e}")
    return int(not error < 1e-3)


if __name__ == "__main__":
    sys.exit(main())
