# RUN: %python %s
"""Loops, lanes and temporaries of every kind, against NumPy."""

import numpy as np
from kernels import expect, run

# A union of two parametric ranges, a stride, and an unrolled loop whose start moves.
y = np.zeros((3, 12), np.int32)
want = y.copy()
want[0, :7] = 1
want[1, 2::3] = 2
for p in range(5):
    want[2, p:p + 3] += p
expect(run("""
kernel ranges
  domain {[i]: i >= 0 and (i < n or i < m)}
  domain {[j]: 0 <= j < 12 and (j + n) mod 3 = 0}
  domain {[p, q]: 0 <= p < 5 and p <= q < p + 3}
  assume n, m <= 12
  arg y: int32[3, 12]
  tag q: unr
begin
  y[0, i] = y[0, i] + 1
  y[1, j] = y[1, j] + 2
  y[2, q] = y[2, q] + p
end
""", y=y, n=4, m=7), y=want)

x = np.arange(1, 24, dtype=np.float32)
at = np.int32(np.arange(23)[::-1])
counts = np.int32([3, 0, 5])
for target in ("cpu", "vulkan"):
    # Vectors with a remainder, a gather, a conditional that guards its load, and a predicate.
    expect(run("""
kernel lanes
  domain {[i]: 0 <= i < n}
  arg x, kept: float32[n]
  arg at: int32[n]
begin
  <> t = x[at[i]] + i
  step[i] = t - x[i - 1] if i > 0 else t
  if x[i] > 9
    kept[i] = sqrt(t)
  end
end
""", ["--split-iname=iname=i inner-length=4 outer-tag=g.0 inner-tag=vec"], target, x=x, at=at, kept=-x),
        step=23 - np.float32([0, *x[:-1]]), kept=np.where(x > 9, np.sqrt(np.float32(23)), -x))

    # A barrier in a loop whose bound is data, a private value that outlives it, an idle work-item, and temporaries
    # whose size is known only at launch.
    expect(run("""
kernel rotate
  domain {[g, i]: 0 <= g < 3 and 0 <= i < n}
  domain [count] -> {[s]: 0 <= s < count}
  domain {[p]: 0 <= p < n}
  arg counts: int32[3]
  temp ring: int32[n] {space=local}
  temp own: int32[n] {space=private}
  tag g: g.0
  tag i: l.0
  option seq_dependencies
begin
  for g, i
    <> count = counts[g]
    own[p] = p + 10 * g
    <> held = own[i]
    for s
      ring[i] = held
      held = ring[i + 1] if i + 1 < n else ring[0]
    end
    y[g, i] = held
  end
end
""", [], target, counts=counts, n=7), y=[np.roll(np.arange(7), -c) + 10 * g for g, c in enumerate(counts)])
