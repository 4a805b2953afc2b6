"""What the matrix instructions compute, from where their makers say each element lies.

NVIDIA's layouts are the PTX ISA's. AMD's are those that its Matrix Instruction Calculator prints with
`--matrix-layout`. Each function takes a lane and the number of an element among the lane's registers, and gives a
row and a column.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Layout = Callable[[Any, Any], tuple[Any, Any]]


@dataclass
class Instruction:
    lanes: int
    shape: tuple[int, int, int]
    element: str
    a: Layout
    b: Layout
    c: Layout

    def apply(self, a: Any, b: Any, c: Any) -> Any:
        """Each has a row of elements for each work-item of a group."""
        m, n, k = self.shape
        lane = np.arange(self.lanes)[:, None]

        def gather(values: Any, layout: Layout, shape: tuple[int, int]) -> Any:
            matrices = np.full((len(values) // self.lanes, *shape), np.nan)
            matrices[:, *layout(lane, np.arange(values.shape[1]))] = values.reshape(len(matrices), self.lanes, -1)
            return matrices

        d = gather(a, self.a, (m, k)) @ gather(b, self.b, (k, n)) + gather(c, self.c, (m, n))
        return d[:, *self.c(lane, np.arange(c.shape[1]))].reshape(c.shape).astype(c.dtype)


def mma(shape: tuple[int, int, int], element: str, packed: int) -> Instruction:
    """A register has `packed` elements."""
    return Instruction(
        32, shape, element,
        lambda lane, e: (lane // 4 + 8 * (e // packed % 2), packed * (lane % 4 + 4 * (e // packed // 2)) + e % packed),
        lambda lane, e: (packed * (lane % 4 + 4 * (e // packed)) + e % packed, lane // 4),
        lambda lane, e: (lane // 4 + 8 * (e // 2), 2 * (lane % 4) + e % 2))


def mfma(k: int, element: str) -> Instruction:
    return Instruction(
        64, (16, 16, k), element,
        lambda lane, e: (lane % 16, k // 4 * (lane // 16) + e),
        lambda lane, e: (k // 4 * (lane // 16) + e, lane % 16),
        lambda lane, e: (4 * e + lane // 16 if element == "f64" else 4 * (lane // 16) + e, lane % 16))


INSTRUCTIONS = {
    "llvm.nvvm.mma.m16n8k16.row.col.bf16": mma((16, 8, 16), "bf16", 2),
    "llvm.nvvm.mma.m16n8k16.row.col.f32.f32": mma((16, 8, 16), "f16", 2),
    "llvm.nvvm.mma.m16n8k32.row.col.s8": mma((16, 8, 32), "i8", 4),
    "llvm.nvvm.mma.m16n8k8.row.col.tf32": mma((16, 8, 8), "f32", 1),
    "llvm.nvvm.mma.m16n8k4.row.col.f64": mma((16, 8, 4), "f64", 1),
    "llvm.nvvm.mma.m8n8k4.row.col.f64": mma((8, 8, 4), "f64", 1),
    "llvm.amdgcn.mfma.f32.16x16x16bf16.1k": mfma(16, "bf16"),
    "llvm.amdgcn.mfma.f32.16x16x16f16": mfma(16, "f16"),
    "llvm.amdgcn.mfma.f32.16x16x4f32": mfma(4, "f32"),
    "llvm.amdgcn.mfma.f64.16x16x4f64": mfma(4, "f64"),
    "llvm.amdgcn.mfma.i32.16x16x16i8": mfma(16, "i8"),
    "llvm.amdgcn.mfma.i32.16x16x32.i8": mfma(32, "i8"),
}
