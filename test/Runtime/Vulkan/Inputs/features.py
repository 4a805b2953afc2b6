"""Runs features.mlir and compares with NumPy. Usage: features.py SOURCE_OR_LIBRARY FOLDER [FLAG...]"""

import math
import subprocess
import sys
from pathlib import Path

import numpy as np

program, folder, flags = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]
folder.mkdir(parents=True, exist_ok=True)

for trips, size in ((0, 3), (5, 8)):
    x = np.linspace(0.2, 0.9, 8, dtype=np.float32)
    inputs = dict(x=x, half=np.zeros(8, np.float16), wide=np.ones(1), tiny=np.int8([1, 2, 3, 4, 5]),
                  count=np.int64([-1]))
    command = ["loopy-run", program, *flags, "--output-dir", folder / "out", f"--arg=n={trips}", f"--arg=size={size}"]
    for name, value in inputs.items():
        np.save(folder / name, value)
        command.append(f"--arg={name}={folder / name}.npy")
    subprocess.run(command, check=True)
    have = {name: np.load(folder / "out" / f"{name}.npy") for name in inputs}

    sums = x[::-1] - x * sum([0.5, 1.5, 2.5][k % 3] for k in range(trips))
    slots = np.arange(size) // 2
    np.testing.assert_allclose(have["x"], sums, rtol=1e-5)
    np.testing.assert_array_equal(have["half"], np.float16(have["x"]) ** 2)
    np.testing.assert_allclose(have["wide"], 1 + sum(abs(math.gamma(math.sin(sums[k]))) for k in slots), rtol=1e-4)
    np.testing.assert_array_equal(have["tiny"], inputs["tiny"] - 3 * np.bincount(slots, minlength=5))
    np.testing.assert_array_equal(have["count"], [size - 1])
