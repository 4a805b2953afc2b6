"""The main path: read, split, tag, lower and run. Sizes do not divide the tiles unless that is the point."""

import numpy as np
from case import refused, values

AXPY = """
kernel axpy
  domain {[i]: 0 <= i < n}
  arg alpha, x, y: float32
begin
  z[i] = alpha * x[i] + y[i]
end
"""


def axpy(name, n, passes=(), **more):
    values(name, AXPY, passes=passes, **more,
           inputs=lambda r: dict(alpha=1.5, x=r.f32(n), y=r.f32(n)),
           expect=lambda alpha, x, y: dict(z=alpha * x + y))


ON_GRID = "--split-iname=iname=i inner-length=64 outer-tag=g.0 inner-tag=l.0"
axpy("axpy_as_written", 100)
axpy("axpy_on_grid", 1000, [ON_GRID], creates=["i_outer", "i_inner"])
axpy("axpy_shorter_than_a_group", 3, [ON_GRID])
axpy("axpy_empty", 0, [ON_GRID])
axpy("axpy_split_chosen_for_us", 1000, ["--split-iname"], python_loopy="split_iname cannot choose")

MATMUL = """
kernel matmul
  domain {[i, j, k]: 0 <= i < n and 0 <= j < l and 0 <= k < m}
  assume n, m, l >= 1
  arg a, b: float32
begin
  c[i, j] = sum(k, a[i, k] * b[k, j])
end
"""

values("matmul_on_grid", MATMUL,
       passes=["--split-iname=iname=i inner-length=16 outer-tag=g.0 inner-tag=l.1",
               "--split-iname=iname=j inner-length=16 outer-tag=g.1 inner-tag=l.0",
               "--split-iname=iname=k inner-length=16"],
       creates=["k_outer", "k_inner"],
       inputs=lambda r: dict(a=r.f32(37, 50), b=r.f32(50, 21)),
       expect=lambda a, b: dict(c=a @ b))


def csr_inputs(r):
    starts = np.concatenate([[0], np.cumsum(r.i32(0, 6, 45))]).astype(np.int32)
    return dict(values=r.f64(starts[-1]), columns=r.i32(0, 30, starts[-1]), row_starts=starts, x=r.f64(30))


values("spmv_csr", """
kernel spmv
  domain {[i]: 0 <= i < m}
  domain [first, last] -> {[j]: first <= j < last}
  assume m >= 1
  arg values: float64[nnz]
  arg columns: int32[nnz]
  arg row_starts: int32[m + 1]
  arg x: float64[n]
begin
  for i
    <> first = row_starts[i]
    <> last = row_starts[i + 1]
    y[i] = sum(j, values[j] * x[columns[j]])
  end
end
""", passes=["--split-iname=iname=i inner-length=32 outer-tag=g.0 inner-tag=l.0"], inputs=csr_inputs,
       expect=lambda values, columns, row_starts, x: dict(
           y=np.array([values[s:e] @ x[columns[s:e]] for s, e in zip(row_starts, row_starts[1:], strict=False)])))

refused("split_unknown_iname", AXPY, passes=["--split-iname=iname=ii inner-length=4"], mentions=["ii", "i"])
refused("run_shapes_disagree", AXPY, mentions=["y"], inputs=lambda r: dict(alpha=1.0, x=r.f32(8), y=r.f32(9)))
