# Arithmetic on inames and sizes, and in subscripts, does not wrap, also after an export. Casts and stores do.
# RUN: %python %s cpu
# RUN: %python %s vulkan
# RUN: %python %s c

import sys

import numpy as np
from kernels import expect, export, run

target = sys.argv[1]


def check(source, inputs, passes=(), **expected):
    for text in [source, export(source)][:2 if target == "cpu" else 1]:
        outputs = run(text, passes, target, **inputs)
        expect(outputs, **expected)
        for name, want in expected.items():
            assert outputs[name].dtype == want.dtype, (name, outputs[name].dtype)


i, n, shift = np.arange(99990, 100000), 100000, 2_000_000_000
d = np.arange(7, 17, dtype=np.int32)
VALUES = {
    "1.0 / (i * i)": 1 / i**2,
    "int64(i * n + shift)": i * n + shift,
    "int64(i**3)": i**3,
    "int64(i << 33)": i << 33,
    "int64(-shift - n * n)": 0 * i - shift - n * n,
    "int64(max(i * i, 5) // 3)": i * i // 3,
    "int64(i * i if i % 2 else n)": np.where(i % 2, i * i, n),
    "int32(i * i < n)": np.zeros(10, np.int32),
    "int32(d[i - 99990] < i * 40000)": np.ones(10, np.int32),
    "int64(i * i + d[i - 99990])": i * i + d,
    "i * i % d[i - 99990]": np.int32(i * i % d),
    "int64(square)": i * i,
    "int64(square + d[i - 99990])": i * i + d,
    "int64(stride * i)": 65536 * i,
    "int64(twice(i * n) + twice(d[i - 99990]))": 2 * i * n + 2 * d,
    "int64(small * i * i)": 3 * i * i,
    "int64(count - 11)": 0 * i - 1,
    "float32(0.5) * square": np.float32(i * i / 2),
    "(i + 3) % n": np.int32((i + 3) % n),
    "i * i": np.int32(i * i),
    "int64(int32(i * i))": np.int64(np.int32(i * i)),
    "int64(int32(i) * 65536)": np.int64(np.int32(i * 65536)),
    "int64(wrapped)": np.int64(np.int32(i * i)),
    "int64(d[i - 99990] * shift)": np.int64(d * np.int32(shift)),
    # Beyond 64 bits, the low ones are right.
    "(((i * 1103515245 + 1) * 1103515245 + 1) * 1103515245 + 1) & 65535":
        np.int32((((i * 1103515245 + 1) * 1103515245 + 1) * 1103515245 + 1) & 65535),
}
lines = "\n".join(f"out{k}[i - 99990] = {text}" for k, text in enumerate(VALUES))
for passes in [], ["--split-iname=iname=i inner-length=4 outer-tag=g.0 inner-tag=vec"]:
    check(f"""
kernel values
  domain {{[i]: 99990 <= i < n}}
  arg shift: int32
  arg small: int8
  arg count: uint32
  assume count = 10 and n = 100000
  arg d: int32[count]
begin
  twice(p) := 2 * p
  for i
    <> square = i * i
    <> stride = 65536
    <int32> wrapped = i * i
    {lines}
  end
end
""", dict(n=n, shift=shift, small=3, d=d), passes, **{f"out{k}": want for k, want in enumerate(VALUES.values())})

check("""
kernel reductions
  domain {[i]: 0 <= i < n}
  domain {[e]: 0 <= e < none}
  arg total, most, at: int64[]
begin
  total = sum(i, i * i)
  most = max(i, i * i * i)
  top, at = argmax(i, i % 1000, i * i * i)
  least = min(e, e + 1)
  greatest = max(e, e + 1)
end
""", dict(n=3000, none=0), total=(np.arange(3000) ** 2).sum(), most=np.int64(2999**3), at=np.int64(999**3),
      least=np.int32(2**31 - 1), greatest=np.int32(-2**31))

# A guard means what the bounds check takes it for, and an iname may leave its type.
check("""
kernel guards
  domain {[i]: 0 <= i < 2000}
  domain {[far]: 4096 * m * 1024 <= far < 4096 * m * 1024 + 2}
  arg y, z: int32[m]
begin
  y[4194304 * i] = 1 {if=4194304 * i < m}
  <> at = 4194304 * i + 1
  z[at] = 1 {if=at < m}
  <> copy = far
  place[far % 2] = float64(copy)
end
""", dict(m=1000), y=np.int32(np.arange(1000) == 0), z=np.int32(np.arange(1000) == 1),
      place=4096 * 1024000 + np.arange(2.0))

p, q = np.int16([1, 120]), np.uint8([255, 90])
check("""
kernel subscripts
  domain {[i]: 0 <= i < 2}
  arg x: int32[m]
  arg p: int16[2]
  arg q: uint8[2]
  arg h: int32[2]
begin
  row(k) := k * 300
  at(k) := x[k]
  plain[i] = x[p[i] * 300 + 1]
  bytes[i] = x[3 * q[i] + 1]
  in_rule[i] = x[row(p[i])]
  argument[i] = at(p[i] * 300)
  cast[i] = x[uint8(q[i] + 1)] + x[int32(h[i] * 65536) % 7]
  power[i] = x[h[i]**2 % 1000 + abs(h[i] * -65536) % 7]
  value[i] = row(p[i])
end
""", dict(x=np.arange(40000, dtype=np.int32), p=p, q=q, h=np.int32([65536, 1])), plain=np.int32([301, 36001]),
      bytes=np.int32([766, 271]), in_rule=np.int32([300, 36000]), argument=np.int32([300, 36000]),
      cast=np.int32([0, 91 + 65536 % 7]), power=np.int32([2**32 % 1000 + 2**32 % 7, 1 + 65536 % 7]),
      value=p * np.int16(300))

# A real function of a size has the precision that it meets.
x, k = np.arange(1.0, 8), np.arange(7)
check("""
kernel roots
  domain {[i]: 0 <= i < n}
  arg x: float64[n]
  arg w: float32[n]
begin
  double[i] = x[i] / sqrt(n) + log(i + 2)
  single[i] = w[i] / sqrt(n) + atan2(i, 2.5)
  alone[i] = sqrt(i * n)
end
""", dict(x=x, w=np.float32(x)), double=x / 7**0.5 + np.log(k + 2), alone=np.sqrt(7 * k),
      single=np.float32(x / 7**0.5 + np.arctan2(k, 2.5)))
