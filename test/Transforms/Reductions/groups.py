# Reductions over group axes, among other instructions and on any axes.
# RUN: %python %s

import sys

import numpy as np
from kernels import expect, run

target = sys.argv[1] if len(sys.argv) > 1 else "cpu"
GRID = "--split-iname=iname={} inner-length=8 outer-tag=g.0 inner-tag=l.0"

# Temporaries outlive the launch that the reduction ends, also if that has no work.
SCALED = """
kernel scaled
  domain {[k]: 0 <= k < n}
  arg x: int64[n]
begin
  <> scale = n + 2
  other = 7
  y = scale * sum(k, scale * x[k])
end
"""
for n in (0, 5, 700):
    x = np.arange(n)
    expect(run(SCALED, [GRID.format("k")], target, x=x), y=(n + 2) ** 2 * x.sum(), other=7)

SPREAD = """
kernel spread
  domain {[i, j, k]: 0 <= i, j, k < n}
  arg x: float32[n]
begin
  <> mean = sum(k, x[k]) / float32(n)
  <> deviation = sqrt(sum(j, (x[j] - mean)**2) / float32(n))
  y[i] = (x[i] + mean) / deviation
end
"""
x = np.linspace(1, 3, 300, dtype=np.float32)
expect(run(SPREAD, [GRID.format(iname) for iname in "ijk"], target, x=x), y=(x + x.mean()) / x.std())

# The second launch lacks the axis 0 that was reduced over.
ROWS = """
kernel rows
  domain {[i, k]: 0 <= i < 3 and 0 <= k < n}
  assume n >= 1
  arg x: int32[3, n]
begin
  for i
    <> first = x[i, 0]
    y[i] = sum(k, x[i, k]) - first
  end
end
"""
x = np.arange(900, dtype=np.int32).reshape(3, 300)
for tag in ("g.1", "l.1"):
    expect(run(ROWS, [GRID.format("k"), f"--tag-inames=tags=i:{tag}"], target, x=x), y=x[:, 1:].sum(1))

# The outer accumulator outlives a launch in each iteration.
NESTED = """
kernel nested
  domain {[i, k]: 0 <= i < 3 and 0 <= k < n}
  arg x: int32[3, n]
begin
  y = max(i, sum(k, x[i, k]))
end
"""
expect(run(NESTED, [GRID.format("k")], target, x=x), y=x.sum(1).max())
