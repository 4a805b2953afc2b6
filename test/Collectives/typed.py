# Updating operators, loops with a condition, and the functions on bits.
# RUN: %python %s cpu
# RUN: %python %s vulkan

import sys

import numpy as np
from kernels import expect, export, run

target = sys.argv[1]
random = np.random.default_rng(0)

TYPED = """
kernel typed
  domain {[i]: 0 <= i < n}
  domain {[k]: 0 <= k < 10}
  arg x, y: int32[n]
  arg steps: int32[n]  {output}
  arg wide: int64[n]
  arg real: float32[n]
  option seq_dependencies
begin
  for i
    <> value = x[i]
    steps[i] = 0
    while value != 1
      value = value // 2 if value % 2 == 0 else 3 * value + 1
      steps[i] += 1
    end
    <> left = x[i]
    for k while left > 0
      left >>= 1
    end
    rest[i] = left
    y[i] *= 3 + 1
    y[i] -= 2 - 1
    y[i] //= 3
    y[i] ^= 5
    ones[i], zeros[i] = popcount(wide[i]), clz(wide[i])
    narrow[i] = clz(uint8(x[i])) + 100 * popcount(-x[i])
    high[i], unsigned[i] = mul_hi(wide[i], wide[i] + 7), mul_hi(uint32(-x[i]), uint32(x[i]))
    flipped[i] = bitcast(float32, bitcast(int32, real[i]) ^ INT_MIN)
  end
end
"""


def collatz(value):
    return 0 if value == 1 else 1 + collatz(3 * value + 1 if value % 2 else value // 2)


x, y = random.integers(1, 5000, (2, 70), np.int32)
wide, real = random.integers(-2**62, 2**62, 70) >> np.arange(70) % 64, random.random(70, np.float32)
xs, ws = x.tolist(), wide.tolist()
expected = {
    "steps": [collatz(v) for v in xs], "rest": x >> 10, "y": (4 * y - 1) // 3 ^ 5, "flipped": -real,
    "ones": [(w % 2**64).bit_count() for w in ws], "zeros": [64 - (w % 2**64).bit_length() for w in ws],
    "narrow": [8 - (v % 256).bit_length() + 100 * (2**32 - v).bit_count() for v in xs],
    "high": [w * (w + 7) >> 64 for w in ws], "unsigned": [(2**32 - v) * v >> 32 for v in xs]}
grid = ["--split-iname=iname=i inner-length=16 inner-tag=l.0 outer-tag=g.0"]
expect(run(export(TYPED), grid, target, x=x, y=y, wide=wide, real=real), **expected)
