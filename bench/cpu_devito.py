"""The wave kernel in Devito, for cpu.py, which runs this with Devito's own Python.

It reads u, old and speed from the folder that it is given, writes fresh there, and prints Devito's version. Then it
answers each line of input with the seconds of one step, at the best of several block shapes.
"""

import sys
from pathlib import Path

import devito
import numpy as np

BLOCKS = [(8, 8), (16, 16), (32, 32), (32, 8), (8, 32), (64, 16), (128, 8)]


def main() -> None:
    folder = Path(sys.argv[1])
    given = {name: np.load(folder / f"{name}.npy") for name in ("u", "old", "speed")}
    devito.configuration["language"] = "openmp"
    devito.configuration["log-level"] = "ERROR"
    grid = devito.Grid(shape=given["old"].shape, dtype=np.float32)
    u = devito.TimeFunction(name="u", grid=grid, time_order=2, space_order=8)
    speed = devito.Function(name="speed", grid=grid, space_order=8)
    u.data[0] = given["old"]
    u.data_with_halo[1, 4:-4, 4:-4, 4:-4] = given["u"]
    speed.data[:] = given["speed"]
    step = devito.Eq(u.forward, 2 * u - u.backward + speed * u.laplace)
    operator = devito.Operator(step, subs=dict.fromkeys(grid.spacing_symbols, 1))

    def seconds(block: tuple[int, int]) -> float:
        sizes = {"x0_blk0_size": block[0], "y0_blk0_size": block[1]}
        return float(sum(section.time for section in operator.apply(time_m=1, time_M=1, **sizes).values()))

    best = min(BLOCKS, key=lambda block: min(seconds(block) for _ in range(3)))
    np.save(folder / "fresh.npy", np.asarray(u.data[2]))
    print(devito.__version__, flush=True)
    for _ in sys.stdin:
        print(seconds(best), flush=True)


if __name__ == "__main__":
    main()
