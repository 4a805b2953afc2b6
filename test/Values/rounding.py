# Divisions at the ends of the range, conversions that round once, and which products fuse.
# RUN: %python %s cpu
# RUN: %python %s vulkan
# RUN: %python %s opencl
# RUN: %python %s c

import random
import sys

import numpy as np
from kernels import run
from numpy.testing import assert_array_equal

target = sys.argv[1]
LANES = ["--split-iname=iname=i inner-length=4 outer-tag=g.0 inner-tag=vec"]
ITEMS = ["--split-iname=iname=i inner-length=8 outer-tag=g.0 inner-tag=l.0"]

# A zero divisor gives zero, so the idle lanes of the last vector do not trap.
for dtype in "int32", "uint32", "int8", "int64", "uint64":
    least, most = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    edges = [least, least + 1, 0, 1, 3, 10, most] + [-1, -3] * (least < 0)
    pairs = [(a, b) for a in edges for b in edges]
    # Numbers of all lengths, and those next to multiples.
    draw = random.Random(0)
    for _ in range(500):
        a, b = (draw.randint(least, most) >> draw.randrange(most.bit_length()) for _ in range(2))
        pairs += [(x, b) for x in (a, b and a // b * b, b and a // b * b - 1) if least <= x <= most]
    v, d = np.array(pairs, dtype).T.copy()
    truncated = [b and abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) for a, b in pairs]
    expected = dict(up=[b and -(-a // b) for a, b in pairs], tenth=[-(-a // 10) for a, _ in pairs], quotient=truncated,
                    rest=[b and a - q * b for (a, b), q in zip(pairs, truncated, strict=True)],
                    third=[a // 3 for a, _ in pairs], seventh=[a % 7 for a, _ in pairs])
    for passes in [ITEMS, LANES][:2 if dtype.endswith("32") else 1]:
        outputs = run(f"""
kernel divide
  domain {{[i]: 0 <= i < n}}
  arg v, d: {dtype}[n]
begin
  up[i] = ceil_div(v[i], d[i])
  tenth[i] = ceil_div(v[i], 10)
  quotient[i] = trunc_div(v[i], d[i])
  rest[i] = trunc_rem(v[i], d[i])
  third[i] = v[i] // 3
  seventh[i] = v[i] % 7
end
""", passes, target, v=v, d=d)
        for name, want in expected.items():
            assert outputs[name].tolist() == [least if x > most else x for x in want], f"{name} of {dtype}"

# Each number is just off a tie, which rounding to float32 first would make one.
off = np.array([1, -1, 1, -1])
odd = np.array([1, 3, -3, -1])
outputs = run("""
kernel narrow
  domain {[i]: 0 <= i < 4}
  arg h, b: float64[4]
  arg word: int32[4]
  arg long: int64[4]
begin
  half[i] = float32(float16(h[i]))
  brain[i] = float32(bfloat16(b[i]))
  from_word[i] = float32(bfloat16(word[i]))
  from_long[i] = float32(bfloat16(long[i]))
end
""", ITEMS, target, h=1.5 + odd * 2.0**-11 + off * 2.0**-40, b=1.5 + odd * 2.0**-8 + off * 2.0**-40,
              word=np.int32(-3 * 2**29 + odd * 2**22 + off), long=3 * 2**60 + odd * 2**53 + off)
steps = (odd + off) // 2
assert_array_equal(outputs["half"], 1.5 + steps * 2.0**-10)
assert_array_equal(outputs["brain"], 1.5 + steps * 2.0**-7)
assert_array_equal(outputs["from_word"], -3 * 2.0**29 + steps * 2.0**23)
assert_array_equal(outputs["from_long"], 3 * 2.0**60 + steps * 2.0**54)

# A fused product leaves its rounding error.
for dtype in "float32", "float64":
    x, y = np.random.default_rng(0).random((2, 29)).astype(dtype) + 1
    inputs = dict(x=x, y=y, known=x * y)
    HEAD = f"kernel excess\n domain {{[i]: 0 <= i < n}}\n arg x, y, known: {dtype}[n]\n"
    for passes in [], LANES:
        outputs = run(HEAD + """
  arg kept: auto[n] {output}
begin
  for i
    <> product = x[i] * y[i]
    scalar[i] = product - known[i]
    kept[i] = -y[i] * x[i]
    element[i] = kept[i] + known[i]
    term[i] = (product - known[i]) + 0 * x[i]
  end
end
""", passes, target, **inputs)
        for name in "scalar", "element", "term":
            assert_array_equal(outputs[name], 0, name)
    outputs = run(HEAD + "begin\n excess[i] = x[i] * y[i] - known[i]\n end", [*ITEMS, "--no-fma"], target, **inputs)
    assert_array_equal(outputs["excess"], 0)

# The sign of an odd power is copied from its base.
x = np.float32([1e-20, -1e-20, -2, 1e10, 2, -2, -0.0, 3])
y = np.float32([-3, -3, 3, 3, 129, 2, -1, 1])
outputs = run("""
kernel signs
  domain {[i]: 0 <= i < n}
  arg x, y: float32[n]
begin
  power[i] = pow(x[i], y[i])
  copied[i] = copysign(y[i], x[i]) if i % 4 else y[i]
end
""", ITEMS, target, x=x, y=y)
np.testing.assert_allclose(outputs["power"], [np.inf, -np.inf, -8, 1e30, np.inf, 4, -np.inf, 3], rtol=1e-6)
assert_array_equal(outputs["copied"], np.where(np.arange(8) % 4, np.copysign(y, x), y))

# Vulkan leaves subnormal numbers to the device.
if target != "vulkan":
    tiny = np.float32(2.0**-140)
    outputs = run("""
kernel histogram
  domain {[i]: 0 <= i < n}
  arg x: float32[n]
  arg bins: float32[4] {atomic}
begin
  bins[i % 4] = bins[i % 4] + x[i] {atomic}
end
""", ITEMS, target, x=np.tile(np.float32([tiny, 0, 1, -2.0**-126]), 32),
                  bins=np.float32([0, tiny, tiny, 32.5 * 2**-126]))
    assert_array_equal(outputs["bins"], np.float32([32 * tiny, tiny, 32, 2.0**-127]))
