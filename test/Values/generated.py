# The shapes that generators write are proved within a fifth of isl's usual steps, and give the right values.
# RUN: %python %s

import math

import numpy as np
from kernels import expect, run

FEW_STEPS = ["--isl-seconds=2"]
GRID = ["--split-iname=iname=i inner-length=8 outer-tag=g.0 inner-tag=l.0"]
LINE = "domain {[i]: 0 <= i < n}"


def kernel(declarations, body):
    return "\n".join(["kernel k", *declarations, "begin", *body, "end", ""])


x = np.arange(1.0, 131)

branches = [f"{'elif' if k else 'if'} i == {2 * k}\ny[i] = {k + 1} * x[i]" for k in range(60)]
chosen = np.where((np.arange(130) % 2 == 0) & (np.arange(130) < 120), (np.arange(130) // 2 + 1) * x, -1)
for passes in [], GRID:
    expect(run(kernel([LINE, "arg x, y: float64[n]"], [*branches, "end"]), FEW_STEPS + passes,
               x=x, y=np.full(130, -1.0)), y=chosen)

stores = [f"y[600 * i + 2 * {k}] = {k} * x[i]" for k in range(300)]
woven = np.zeros((130, 600))
woven[:, ::2] = np.outer(x, np.arange(300))
expect(run(kernel([LINE, "arg x: float64[n]", "arg y: float64[600 * n]"], stores), FEW_STEPS + GRID,
           x=x, y=np.zeros(78000)), y=woven.ravel())

# More comparisons of one iname than LLVM is shown at once.
chains = [" ".join(f"{(k * t) % 7} if i < {k + 1} else" for k in range(40)) + " x[i]" for t in range(30)]
total = " + ".join(f"({chain})" for chain in chains)
expect(run(kernel([LINE, "arg x: float64[n]"], [f"y[i] = {total}"]), FEW_STEPS, x=x),
       y=[sum((i * t) % 7 for t in range(30)) if i < 40 else 30 * x[i] for i in range(130)])

# A loop too long for LLVM's vectorizer.
terms = " + ".join(f"{k % 5}.5 * (x[i] - {k})" for k in range(2100))
expect(run(kernel([LINE, "arg x: float64[n]"], [f"y[i] = {terms}"]), FEW_STEPS, x=x),
       y=sum((k % 5 + 0.5) * (x - k) for k in range(2100)))

inames = [f"i{k}" for k in range(18)]
expect(run(kernel([f"domain {{[{', '.join(inames)}]: 0 <= {' <= '.join(inames)} < n}}"],
                  [f"y = sum([{', '.join(inames)}], i17 - i0 + 1)"]), FEW_STEPS, n=np.int32(4)),
       y=sum((4 - span) * (span + 1) * math.comb(16 + span, span) for span in range(4)))

shape = (2, 3, *[1] * 26, 2, 2)
axes = ", ".join(f"i{k}" for k in range(30))
box = " and ".join(f"0 <= i{k} < {length}" for k, length in enumerate(shape))
a = np.arange(24.0).reshape(shape)
expect(run(kernel([f"domain {{[{axes}]: {box}}}", "arg a: float64"], [f"y[{axes}] = 2 * a[{axes}]"]), FEW_STEPS, a=a),
       y=2 * a)

# These nests share one proof.
nests = [f"domain {{[i{k}, j{k}]: 0 <= i{k}, j{k} < n}}" for k in range(5)]
steps = [f"u{k + 1}[i{k}, j{k}] = u{k}[i{k}, j{k}] - 2 * u{k}[j{k}, i{k}]" for k in range(5)]
u = first = np.arange(49.0).reshape(7, 7)
for _ in range(5):
    u = u - 2 * u.T
expect(run(kernel([*nests, "arg u0: float64[n, n]"], steps), ["--block-loops=sizes=4"],
           u0=first, **{f"u{k}": 0 * first for k in range(1, 5)}), u5=u)
