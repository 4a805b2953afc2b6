"""Further kernels of the same kinds, which show how well the templates carry over."""

from typing import Any

import numpy as np
from workload import add_at, put, workload

workload("row_distances", """
kernel row_distances
  domain {[i, k]: 0 <= i < n and 0 <= k < m}
  arg a, b: float32[n, m]
begin
  d[i] = sqrt(sum(k, (a[i, k] - b[i, k]) ** 2))
end
""", names="n m", small=(131, 37), cpu=(200000, 48), gpu=(2000000, 48),
         inputs=lambda r, n, m: dict(a=r.f32(n, m), b=r.f32(n, m)),
         program=lambda xp, a, b: dict(d=xp.sqrt(((a - b) ** 2).sum(1))))


def standardize(xp: Any, x: Any) -> Any:
    centered = x - x.mean(0)
    return dict(y=centered / xp.sqrt((centered * centered).mean(0) + 1e-5))


workload("standardize", """
kernel standardize
  domain {[i, j]: 0 <= i < n and 0 <= j < m}
  domain {[p, q]: 0 <= p < n and 0 <= q < m}
  domain {[r, s]: 0 <= r < n and 0 <= s < m}
  arg x: float32[n, m]
begin
  <> mean[j] = sum(i, x[i, j]) / float32(n)
  <> spread[q] = sum(p, (x[p, q] - mean[q]) ** 2) / float32(n)
  y[r, s] = (x[r, s] - mean[s]) / sqrt(spread[s] + 1e-5)
end
""", names="n m", small=(1031, 37), cpu=(32768, 512), gpu=(262144, 512),
         inputs=lambda r, n, m: dict(x=r.f32(n, m)), program=standardize)

workload("permute", """
kernel permute
  domain {[b, i, j]: 0 <= b < h and 0 <= i < n and 0 <= j < m}
  arg x: float64[h, n, m]
begin
  y[j, b, i] = 2 * x[b, i, j]
end
""", names="h n m", small=(3, 37, 67), cpu=(40, 500, 400), gpu=(200, 700, 600), tolerance=1e-10,
         inputs=lambda r, h, n, m: dict(x=r.f64(h, n, m)),
         program=lambda xp, x: dict(y=(2 * xp.moveaxis(x, 2, 0)).reshape(-1).reshape(x.shape[2], *x.shape[:2])))

workload("residual_norm", """
kernel residual_norm
  domain {[i, j]: 1 <= i, j < n - 1}
  arg u, f: float64[n, n]
begin
  worst = max([i, j], abs(f[i, j] + 4 * u[i, j] - u[i - 1, j] - u[i + 1, j] - u[i, j - 1] - u[i, j + 1]))
end
""", names="n", small=(67,), cpu=(3000,), gpu=(9000,), tolerance=1e-10,
         inputs=lambda r, n: dict(u=r.f64(n, n), f=r.f64(n, n)),
         program=lambda xp, u, f: dict(worst=xp.abs(
             f[1:-1, 1:-1] + 4 * u[1:-1, 1:-1] - u[:-2, 1:-1] - u[2:, 1:-1] - u[1:-1, :-2] - u[1:-1, 2:]).max()))


def cross_entropy(xp: Any, z: Any, p: Any) -> Any:
    top = xp.amax(z, 1)
    return dict(loss=top + xp.log(xp.exp(z - top[:, None]).sum(1)) - (p * z).sum(1))


workload("cross_entropy", """
kernel cross_entropy
  domain {[i, j, k, l]: 0 <= i < n and 0 <= j, k, l < m}
  arg z, p: float32[n, m]
begin
  for i
    <> top = max(j, z[i, j])
    <> total = sum(k, exp(z[i, k] - top))
    loss[i] = top + log(total) - sum(l, p[i, l] * z[i, l])
  end
end
""", names="n m", small=(37, 301), cpu=(512, 20000), gpu=(4096, 20000),
         inputs=lambda r, n, m: dict(z=r.f32(n, m), p=r.f32(n, m)), program=cross_entropy)


def blur(xp: Any, image: Any) -> Any:
    across: Any = sum(w * image[:, v:image.shape[1] - 4 + v] for v, w in enumerate((1, 4, 6, 4, 1)))
    return dict(out=sum(w * across[u:image.shape[0] - 4 + u] for u, w in enumerate((1, 4, 6, 4, 1))) / 256)


workload("blur", """
kernel blur
  domain {[a, b]: 0 <= a < n + 4 and 0 <= b < m}
  domain {[i, j]: 0 <= i < n and 0 <= j < m}
  arg image: float32[n + 4, m + 4]
begin
  <> t[a, b] = image[a, b] + 4 * image[a, b + 1] + 6 * image[a, b + 2] + 4 * image[a, b + 3] + image[a, b + 4]
  out[i, j] = (t[i, j] + 4 * t[i + 1, j] + 6 * t[i + 2, j] + 4 * t[i + 3, j] + t[i + 4, j]) / 256
end
""", names="n m", small=(67, 131), cpu=(3000, 4000), gpu=(10000, 12000),
         inputs=lambda r, n, m: dict(image=r.f32(n + 4, m + 4)), program=blur)


def maxwell(xp: Any, ex: Any, ey: Any, hz: Any) -> Any:
    for _ in range(6):
        ey = put(xp, ey, np.s_[1:], ey[1:] - 0.5 * (hz[1:] - hz[:-1]))
        ex = put(xp, ex, np.s_[:, 1:], ex[:, 1:] - 0.5 * (hz[:, 1:] - hz[:, :-1]))
        curl = ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1]
        hz = put(xp, hz, np.s_[:-1, :-1], hz[:-1, :-1] - 0.7 * curl)
    return dict(ex=ex, ey=ey, hz=hz)


workload("maxwell", """
kernel maxwell
  domain {[t]: 0 <= t < 6}
  domain {[a, b]: 1 <= a < n and 0 <= b < n}
  domain {[c, d]: 0 <= c < n and 1 <= d < n}
  domain {[i, j]: 0 <= i, j < n - 1}
  arg ex, ey, hz: float32[n, n]
  option seq_dependencies
begin
  for t
    ey[a, b] = ey[a, b] - 0.5 * (hz[a, b] - hz[a - 1, b])
    ex[c, d] = ex[c, d] - 0.5 * (hz[c, d] - hz[c, d - 1])
    hz[i, j] = hz[i, j] - 0.7 * (ex[i, j + 1] - ex[i, j] + ey[i + 1, j] - ey[i, j])
  end
end
""", names="n", small=(67,), cpu=(2000,), gpu=(6000,),
         inputs=lambda r, n: dict(ex=r.f32(n, n), ey=r.f32(n, n), hz=r.f32(n, n)), program=maxwell)

workload("batched_product", """
kernel batched_product
  domain {[b, i, j, k]: 0 <= b < h and 0 <= i, j, k < 16}
  arg x, y: float64[h, 16, 16]
begin
  z[b, i, j] = sum(k, x[b, i, k] * y[b, k, j])
end
""", names="h", small=(37,), cpu=(20000,), gpu=(200000,), tolerance=1e-10,
         inputs=lambda r, h: dict(x=r.f64(h, 16, 16), y=r.f64(h, 16, 16)), program=lambda xp, x, y: dict(z=x @ y))

workload("gram", """
kernel gram
  domain {[i, j, k]: 0 <= i < n and 0 <= j < m and 0 <= k < h}
  arg x: float32[n, h]
  arg w: float32[m, h]
  arg bias: float32[m]
begin
  y[i, j] = max(sum(k, x[i, k] * w[j, k]) + bias[j], 0)
end
""", names="n m h", small=(67, 131, 45), cpu=(2000, 900, 600), gpu=(9000, 3000, 1000),
         inputs=lambda r, n, m, h: dict(x=r.f32(n, h), w=r.f32(m, h), bias=r.f32(m)),
         program=lambda xp, x, w, bias: dict(y=xp.clip(x @ w.T + bias, 0, None)))

workload("nearest", """
kernel nearest
  domain {[i, c, k]: 0 <= i < n and 0 <= c < m and 0 <= k < 8}
  arg points: float32[n, 8]
  arg centers: float32[m, 8]
begin
  least[i] = min(c, sum(k, (points[i, k] - centers[c, k]) ** 2))
end
""", names="n m", small=(131, 37), cpu=(20000, 256), gpu=(200000, 512),
         inputs=lambda r, n, m: dict(points=r.f32(n, 8), centers=r.f32(m, 8)),
         program=lambda xp, points, centers: dict(least=xp.amin(((points[:, None] - centers) ** 2).sum(2), 1)))

workload("gather_rows", """
kernel gather_rows
  domain {[i, s, j]: 0 <= i < n and 0 <= s < 4 and 0 <= j < m}
  arg table: float32[h, m]
  arg picks: int32[n, 4]
begin
  y[i, j] = sum(s, table[picks[i, s], j])
end
""", names="n m h", small=(131, 37, 50), cpu=(50000, 128, 100000), gpu=(500000, 128, 1000000),
         inputs=lambda r, n, m, h: dict(table=r.f32(h, m), picks=r.i32(r.numpy.integers(0, h, (n, 4)))),
         program=lambda xp, table, picks: dict(y=table[picks].sum(1)))

workload("deposit", """
kernel deposit
  domain {[i]: 0 <= i < n}
  domain {[c]: 0 <= c < m}
  arg cell: int32[n]
  arg charge: float32[n]
  arg old: float32[m]
  arg density: float32[m] {atomic, output}
begin
  density[c] = old[c] {id=start}
  density[cell[i]] = density[cell[i]] + charge[i] {atomic, dep=start}
end
""", names="n m", small=(10007, 131), cpu=(2**23, 2**16), gpu=(2**25, 2**20),
         inputs=lambda r, n, m: dict(cell=r.i32(r.numpy.integers(0, m, n)), charge=r.f32(n), old=r.f32(m)),
         program=lambda xp, cell, charge, old: dict(density=old + add_at(xp, old.shape[0], cell, charge)))
