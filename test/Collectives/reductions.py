# Combiners, bitwise and segmented reductions in parallel, and lanes along rows whose bounds are data.
# RUN: %python %s cpu
# RUN: %python %s vulkan

import sys

import numpy as np
from kernels import expect, export, run

target = sys.argv[1]
random = np.random.default_rng(0)

COMBINED = """
function online
  arg m, s, n, t: float32  {input}
  arg top, total: float32  {output}
begin
  top = max(m, n)
  total = s * exp(m - top) + t * exp(n - top)
end

kernel combined
  domain {[i]: 0 <= i < n}
  arg x: float32[n]
  arg bits: uint32[n]
  arg starts: int32[n]
  combiner online {neutral=(-INFINITY, 0), commutative}
  combiner latest {neutral=0}
begin
  latest(a, b) := b if b != 0 else a
  <> top, <> total = reduce(online, i, x[i], float32(1))
  log_sum_exp = top + log(total)
  last = reduce(latest, i, starts[i] * i)
  tail, seen = reduce(segmented(sum), i, x[i], starts[i])
  common, some, odd = and(i, bits[i]), or(i, bits[i]), xor(i, bits[i])
end
"""
x, starts = np.float32(random.integers(0, 200, 1100)), np.int32(random.random(1100) < 0.01)
bits, last = random.integers(0, 2**31, 1100, np.uint32) | np.uint32(5), starts.nonzero()[0][-1]
expected = {"log_sum_exp": np.logaddexp.reduce(np.float64(x)), "last": last, "tail": x[last:].sum(), "seen": 1,
            "common": 5, "some": 2**31 - 1, "odd": np.bitwise_xor.reduce(bits)}
grid = ["--split-iname=iname=i inner-length=16 inner-tag=l.0 outer-tag=g.0"]
expect(run(COMBINED, grid, target, x=x, bits=bits, starts=starts), **expected)
if target == "cpu":
    expect(run(export(COMBINED), x=x, bits=bits, starts=starts), **expected)

SPARSE = """
kernel sparse
  domain {[i]: 0 <= i < m}
  domain {[j]: first <= j < last}
  arg starts: int32[m + 1]
  arg entries, doubled: float32[count]
begin
  for i
    <> first = starts[i]
    <> last = starts[i + 1]
    y[i] = sum(j, entries[j])
    doubled[j] = 2 * entries[j]
  end
end
"""
starts = np.int32([0, 3, 3, 40, 41, 77])
passes = ["--split-iname=iname=j inner-length=8 inner-tag=l.0", "--tag-inames=tags=i:g.0"]
expect(run(SPARSE, passes, target, starts=starts, entries=x[:77]), doubled=2 * x[:77],
       y=[part.sum() for part in np.split(x[:77], starts[1:-1])])

SOFTMAX = """
kernel softmax
  domain {[i, j]: 0 <= i < n and 0 <= j < m}
  arg x: float32[n, m]
begin
  for i
    <> top = max(j, x[i, j])
    <> total = sum(j, exp(x[i, j] - top))
    y[i, j] = exp(x[i, j] - top) / total
  end
end
"""
x = random.random((3, 21), np.float32)
expect(run(SOFTMAX, passes if target != "cpu" else [], target, x=x), y=np.exp(x) / np.exp(x).sum(1)[:, None])
