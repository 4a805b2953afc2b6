# RUN: %python %s
"""Integer edge cases, complex functions and atomics, against NumPy."""

import numpy as np
from kernels import expect, run

np.seterr(all="ignore")

a = np.int32([7, -7, 7, -7, 5, -2**31, 0, 1, -1, 3])
b = np.int32([2, 2, -2, -2, 0, -1, 40, -3, -3, 31])
expect(run("""
kernel integers
  domain {[i]: 0 <= i < n}
  arg a, b: int32
begin
  quotient[i] = a[i] // b[i]
  rest[i] = a[i] % b[i]
  left[i] = a[i] << b[i]
  right[i] = a[i] >> b[i]
  power[i] = a[i] ** b[i]
end
""", a=a, b=b), quotient=a // b, rest=a % b, left=a << b, right=a >> b,
    power=np.where(b >= 0, a ** abs(b), np.where(abs(a) == 1, a ** abs(b), 0)))

NAMES = dict(asin="arcsin", acos="arccos", atan="arctan", asinh="arcsinh", acosh="arccosh", atanh="arctanh",
             **{name: name for name in "sqrt exp expm1 log log1p sin cos tan sinh cosh tanh".split()})
z = np.array([0.3 + 0.4j, -2 + 0.5j, -1.5 - 3j, 4 - 0.25j, 0.02 + 0.01j, -3 + 0j])
body = "\n".join(f"  of_{name}[i] = {name}(z[i])" for name in NAMES)
expect(run(f"""
kernel functions
  domain {{[i]: 0 <= i < n}}
  arg z: complex128
begin
{body}
  ratio[i] = (z[i] * 1e200) / (conj(z[i]) * 1e200)
  cube[i] = z[i] ** (-3)
end
""", z=z), ratio=z / z.conj(), cube=z**-3.0, **{f"of_{name}": getattr(np, f)(z) for name, f in NAMES.items()})

x = np.arange(1, 201, dtype=np.int32)
for target in ("cpu", "vulkan"):
    expect(run("""
kernel atomics
  domain {[i]: 0 <= i < n}
  arg x: int32[n]
  arg left, most, capped: int32[1] {atomic}
  arg turn: complex64[1] {atomic}
begin
  left[0] = left[0] - x[i] + 1 {atomic}
  most[0] = max(x[i] % 97, most[0]) {atomic}
  capped[0] = x[i] if x[i] > capped[0] else capped[0] {atomic}
  turn[0] = turn[0] + 1j * float32(x[i]) {atomic}
end
""", ["--split-iname=iname=i inner-length=16 outer-tag=g.0 inner-tag=l.0"], target, x=x, left=np.int32([5]),
        most=np.int32([0]), capped=np.int32([0]), turn=np.complex64([1])),
        left=[205 - x.sum()], most=[96], capped=[200], turn=[1 + 1j * x.sum()])
