"""Compiles kernels for the CPU, calls them through the C API, and times rivals in turns."""

from __future__ import annotations

import ctypes
import json
import math
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Timer = Callable[[], float]


class Argument(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p), ("bytes", ctypes.c_size_t)]


class Call:
    """The first kernel of a library, bound to arguments by name. It writes to the arrays that it is given."""

    def __init__(self, path: Path, values: Mapping[str, Any]) -> None:
        self.symbols = ctypes.CDLL(str(path))
        self.symbols.loopy_open.restype = ctypes.c_void_p
        self.symbols.loopy_describe.restype = self.symbols.loopy_last_error.restype = ctypes.c_char_p
        self.library = ctypes.c_void_p(self.symbols.loopy_open())
        declared = json.loads(self.symbols.loopy_describe(self.library))["kernels"][0]["arguments"]
        self.arrays = [np.asarray(values[entry["name"]], entry["dtype"]) for entry in declared]
        self.arguments = (Argument * len(declared))(*(Argument(a.ctypes.data, a.nbytes) for a in self.arrays))

    def __call__(self) -> None:
        if self.symbols.loopy_call(self.library, 0, self.arguments, ctypes.c_size_t(len(self.arrays)), None):
            sys.exit(self.symbols.loopy_last_error().decode())


def compile_library(commands: Path, source: Path, flags: Sequence[str], output: Path) -> Path:
    subprocess.run([commands / "loopy-compile", source, *flags, "-o", output], check=True)
    return output


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros at a random multiple of 128 bytes, so that arrays do not compete for the same sets of the cache."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 8192, np.uint8)
    start = -memory.ctypes.data % 4096 + 128 * int(np.random.randint(32))
    return memory[start:start + size].view(dtype).reshape(shape)


def aligned_copy(array: Array) -> Array:
    copy = aligned(array.shape, array.dtype)
    copy[...] = array
    return copy


def timer(work: Callable[[], object]) -> Timer:
    def seconds() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start
    return seconds


def least_times(rivals: Sequence[Timer], seconds: float) -> list[float]:
    """Each rival's least time. They take turns, with a pause in which the last one's threads stop spinning."""
    turns = 4
    least = [math.inf] * len(rivals)
    for _ in range(turns):
        for position, rival in enumerate(rivals):
            time.sleep(0.15)
            end = time.perf_counter() + seconds / turns
            least[position] = min(least[position], rival())
            while time.perf_counter() < end:
                least[position] = min(least[position], rival())
    return least


def check(name: str, have: Array, want: Array) -> None:
    error = np.linalg.norm((have - want).ravel()) / np.linalg.norm(want.ravel())
    if not error <= (1e-4 if have.dtype == np.float32 else 1e-9):
        sys.exit(f"{name}: the results differ by {error:.2g}")
