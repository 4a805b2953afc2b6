# An instruction runs where its reduction is empty. An export keeps which instructions run, either way.
# RUN: %python %s

import numpy as np
from kernels import expect, export, run


def check(domain, body, inputs, passes=(), option="", **expected):
    source = f"""
kernel k
  domain {{{domain}}}
  arg a: float64[n, m]
  {option}
begin
  {body}
end
"""
    expect(run(source, passes, **inputs), **expected)
    expect(run(export(source, passes), **inputs), **expected)


a = np.arange(1.0, 17).reshape(4, 4) + 20 * np.eye(4)
below, above, b = np.tril(a, -1), np.triu(a, 1), np.arange(4.0) + 1
SQUARE = "assume m = n\n arg y, z: float64[n]"
TRIANGLE = "[i, j]: 0 <= i < n and 0 <= j < i"
sevens = dict(a=a, y=np.full(4, 7.0), z=np.full(4, 7.0))

for passes in [], ["--split-iname=iname=j inner-length=2 inner-tag=unr"], ["--split-iname=iname=i inner-length=3"]:
    check(TRIANGLE, "y[i] = (i + 1 - sum(j, a[i, j] * y[j])) / a[i, i]", sevens, passes, SQUARE,
          y=np.linalg.solve(np.tril(a), b))

# The instructions beside it run too, and each reduction gives its neutral element.
check(TRIANGLE, """
  row() := sum(j, a[i, j])
  for i
    <> own = a[i, i]
    <> rest = row()
    y[i] = own + rest
    z[i] = max(j, a[i, j]) {dup=j}
  end""", sevens, [], SQUARE, y=np.tril(a).sum(1), z=[-np.inf, 5, 10, 15])

# One empty sum does not empty another.
check("[i, j, k]: 0 <= i < n and 0 <= j < i and i < k < n", "y[i] = sum(j, a[i, j]) - sum(k, a[i, k])", sevens, [],
      SQUARE, y=(below - above).sum(1))
check("[i, j, k]: 0 <= j <= i < n and i < k < n and i >= 0", "y[i] = sum(j, a[i, j]) - sum(k, a[i, k])", sevens, [],
      SQUARE, y=(np.tril(a) - above).sum(1))
check("[i, j, k]: 0 <= i < n and 0 <= j < i and 0 <= k < j", "y[i] = 1 + sum(j, a[i, j] + sum(k, a[j, k]))", sevens, [],
      SQUARE, y=1 + below.sum(1) + np.tri(4, k=-1) @ below.sum(1))
check("[i, j]: 0 <= i < n and (0 <= j < i - 1 or i + 2 < j < n)", "y[i] = sum(j, a[i, j])", sevens, [], SQUARE,
      y=(np.tril(a, -2) + np.triu(a, 3)).sum(1))

# Nor does an empty loop of another instruction. An iname that nothing runs over still constrains.
check("[i, j, k]: 0 <= i < n and 0 <= j, k < i", "y[i] = sum(j, a[i, j])\n t[i, k] = a[i, k]", sevens, [], SQUARE,
      y=below.sum(1), t=below[:, :3])
check("[i, j, e]: 0 <= i < n and 0 <= j < i and i = 2 * e", "y[i] = sum(j, a[i, j])", sevens, [], SQUARE,
      y=[0, 7, below[2].sum(), 7])
check("[i, j, k, p]: 0 <= i < n and 0 <= j, p < i and 0 <= k < j", """
  for i
    c[i, j] = (a[i, j] - sum(k, c[i, k] * c[j, k])) / c[j, j] {id=row, dep=*}
    c[i, i] = sqrt(a[i, i] - sum(p, c[i, p]**2)) {dep=*row}
  end""", dict(a=a @ a.T, c=0 * a), [], "assume m = n\n arg c: float64[n, n]", c=np.linalg.cholesky(a @ a.T))

# Each iname is the other's reduction.
BOTH = "y[i] = 1 + sum(j, a[i, j])\n z[j] = 1 + sum(i, a[i, j])"
check("[i, j]: 0 <= i, j < n and j < i", BOTH, sevens, [], SQUARE, y=1 + below.sum(1), z=1 + below.sum(0))
for shape in (3, 0), (0, 3):
    check("[i, j]: 0 <= i < n and 0 <= j < m", BOTH + " {dup=i:j}", dict(a=np.ones(shape)),
          y=np.ones(shape[0]), z=np.ones(shape[1]))

# Python loopy's meaning, which the dialect has too.
check(TRIANGLE, "y[i] = sum(j, a[i, j])", sevens, [], SQUARE + "\n option whole_domains", y=[7, *below.sum(1)[1:]])
