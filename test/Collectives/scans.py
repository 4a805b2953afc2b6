# Scans of each kind, along each kind of axis.
# RUN: %python %s cpu
# RUN: %python %s vulkan

import sys

import numpy as np
from kernels import expect, export, run

target = sys.argv[1]
random = np.random.default_rng(0)


def split(iname, length, tags=""):
    return f"--split-iname=iname={iname} inner-length={length} {tags}"


KINDS = """
kernel kinds
  domain {[i]: 0 <= i < n}
  arg x: int32[n]
  arg starts: bool[n]
  combiner then {neutral=(1, 0)}
begin
  then(a, b, c, d) := a * c, b * c + d
  before[i] = exclusive_scan(sum, i, x[i])
  within[i] = scan(segmented(max), i, x[i], starts[i])
  scale[i], state[i] = scan(then, i, 1 - 2 * (x[i] % 2), x[i])
end
"""
x, starts = random.integers(-9, 9, 1237, np.int32), random.random(1237) < 0.02
within = np.concatenate([np.maximum.accumulate(part) for part in np.split(x, starts.nonzero()[0])])
scale = np.cumprod(1 - 2 * (x % 2))
expected = {"before": x.cumsum() - x, "within": within, "scale": scale, "state": scale * np.cumsum(x * scale)}
# There are more groups than one work-item would scan.
grid = [split("i", 2, "inner-tag=unr"), split("i_outer", 12, "inner-tag=l.0 outer-tag=g.0")]
for passes in ([] if target == "cpu" else [split("i", 64, "inner-tag=l.0")], grid):
    expect(run(KINDS, passes, target, x=x, starts=starts), **expected)
if target == "cpu":
    expect(run(KINDS, [*grid, "--use-single-pass-scans"], x=x, starts=starts), **expected)
    realized = export(export(KINDS), [split("i", 8, "inner-tag=l.0"), "--realize-reduction"])
    expect(run(realized, x=x, starts=starts), **expected)

# The rows of a scan may be bounded by data that changes along it.
RAGGED = """
kernel ragged
  domain {[i]: 0 <= i < 3}
  domain {[j]: 0 <= j < 2 and j < length}
begin
  for i
    <int32> length = 2 - i % 2
    y[i, j] = scan(sum, i, 1 + j)
  end
end
"""
if target == "cpu":
    expect(run(RAGGED, y=np.zeros((3, 2), np.int32)), y=[[1, 2], [2, 0], [3, 4]])

FORMS = """
kernel forms
  domain {[r, i]: 0 <= r < 3 and 0 <= i < n}
  domain {[j]: 0 <= j < i}
  arg x: float32[3, n]
  arg steps: float32[3, n + 1]
begin
  for r
    <float32> total = 1  {id=start}
    for i
      total += x[r, i]  {id=add, dep=start, if=x[r, i] > 0}
      running[r, i] = total  {dep=add}
      triangle[r, i] = sum(j, x[r, j])
      steps[r, i + 1] = steps[r, i] - x[r, i]
    end
  end
end
"""
x = np.float32(random.integers(-9, 9, (3, 77)))
passes = ["--convert-to-scan", "--tag-inames=tags=r:g.1", split("i", 16, "inner-tag=l.0 outer-tag=g.0")]
expect(run(FORMS, passes, target, x=x, steps=np.full((3, 78), 5, np.float32)), running=1 + x.clip(0).cumsum(1),
       triangle=x.cumsum(1) - x, steps=5 - np.pad(x, [(0, 0), (1, 0)]).cumsum(1))
