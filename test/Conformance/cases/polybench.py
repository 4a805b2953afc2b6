"""PolyBench computations, written from their definitions in float64 and scheduled as a loopy user would."""

import functools

import numpy as np
from case import values


def line(iname, size=32):
    return [f"--split-iname=iname={iname} inner-length={size} outer-tag=g.0 inner-tag=l.0"]


def tile(row, column, height=4, width=8):
    return [f"--split-iname=iname={row} inner-length={height} outer-tag=g.1 inner-tag=l.1", *line(column, width)]


def dominant(r, n):
    return r.f64(n, n) + n * np.eye(n)


# Products.

values("polybench_gemm", """
kernel gemm
  domain {[i, j, k]: 0 <= i < n and 0 <= j < m and 0 <= k < p}
  assume n, m, p >= 1
  arg alpha, beta, a, b, c: float64
begin
  c[i, j] = alpha * sum(k, a[i, k] * b[k, j]) + beta * c[i, j]
end
""", passes=[*tile("i", "j", 8, 8), "--split-iname=iname=k inner-length=8",
             "--add-prefetch=var-name=a sweep-inames=i_inner,k_inner default-tag=l.auto"
             " fetch-outer-inames=i_outer,j_outer,k_outer",
             "--add-prefetch=var-name=b sweep-inames=k_inner,j_inner default-tag=l.auto"
             " fetch-outer-inames=i_outer,j_outer,k_outer"],
       inputs=lambda r: dict(alpha=1.25, beta=-0.3, a=r.f64(21, 29), b=r.f64(29, 19), c=r.f64(21, 19)),
       expect=lambda alpha, beta, a, b, c: dict(c=alpha * a @ b + beta * c))

values("polybench_2mm", """
kernel two_products
  domain {[i, j, k]: 0 <= i < n and 0 <= j < m and 0 <= k < p}
  domain {[r, s, t]: 0 <= r < n and 0 <= s < q and 0 <= t < m}
  assume n, m, p, q >= 1
  arg alpha, beta, a, b, c, d: float64
  temp ab: float64[n, m] {space=global}
  option seq_dependencies
begin
  ab[i, j] = alpha * sum(k, a[i, k] * b[k, j])
  ... gbarrier
  d[r, s] = sum(t, ab[r, t] * c[t, s]) + beta * d[r, s]
end
""", passes=[*tile("i", "j"), *tile("r", "s")],
       inputs=lambda r: dict(alpha=0.7, beta=2.5, a=r.f64(13, 22), b=r.f64(22, 18), c=r.f64(18, 27), d=r.f64(13, 27)),
       expect=lambda alpha, beta, a, b, c, d: dict(d=alpha * a @ b @ c + beta * d))

values("polybench_atax", """
kernel atax
  domain {[i, j]: 0 <= i < m and 0 <= j < n}
  domain {[r, s]: 0 <= r < m and 0 <= s < n}
  assume n, m >= 1
  arg a: float64[m, n]
  arg x: float64
  temp ax: float64[m] {space=global}
  option seq_dependencies
begin
  ax[i] = sum(j, a[i, j] * x[j])
  ... gbarrier
  y[s] = sum(r, a[r, s] * ax[r])
end
""", passes=[*line("i"), *line("s")],
       inputs=lambda r: dict(a=r.f64(45, 71), x=r.f64(71)), expect=lambda a, x: dict(y=a.T @ (a @ x)))

values("polybench_syrk", """
kernel syrk
  domain {[i, j, k]: 0 <= j <= i < n and 0 <= k < m}
  assume n, m >= 1
  arg alpha, beta: float64
  arg a: float64[n, m]
  arg c: float64[n, n]
begin
  c[i, j] = alpha * sum(k, a[i, k] * a[j, k]) + beta * c[i, j]
end
""", passes=tile("i", "j"),
       inputs=lambda r: dict(alpha=1.1, beta=0.4, a=r.f64(27, 10), c=r.f64(27, 27)),
       expect=lambda alpha, beta, a, c: dict(c=np.tril(alpha * a @ a.T + beta * c) + np.triu(c, 1)))

# In place: row i needs the rows below it as they were. Columns are independent.
values("polybench_trmm", """
kernel trmm
  domain {[i, j]: 0 <= i < m and 0 <= j < n}
  domain [i, m] -> {[k]: i < k < m}
  assume n, m >= 1
  arg alpha: float64
  arg a: float64[m, m]
  arg b: float64[m, n]
begin
  b[i, j] = alpha * (b[i, j] + sum(k, a[k, i] * b[k, j]))
end
""", passes=[*line("j", 16), "--prioritize-loops=loop-priority=i,k"],
       inputs=lambda r: dict(alpha=1.5, a=r.f64(17, 17), b=r.f64(17, 37)),
       expect=lambda alpha, a, b: dict(b=alpha * (np.tril(a, -1) + np.eye(17)).T @ b))

# Factorisations and solvers.


def positive_definite(r, n):
    root = r.f64(n, n)
    return root @ root.T + n * np.eye(n)


values("polybench_cholesky", """
kernel cholesky
  domain {[j]: 0 <= j < n}
  domain [j] -> {[p]: 0 <= p < j}
  domain [j, n] -> {[i]: j < i < n}
  domain [i, j] -> {[k]: 0 <= k < j}
  assume n >= 2
  arg a: float64[n, n]
  option seq_dependencies
begin
  for j
    a[j, j] = sqrt(a[j, j] - sum(p, a[j, p] * a[j, p]))
    ... gbarrier
    for i
      <float64> overlap = 0
      overlap = overlap + a[i, k] * a[j, k] {id=earlier_columns}
      a[i, j] = (a[i, j] - overlap) / a[j, j] {nosync=earlier_columns@global}
    end
    ... gbarrier
  end
end
""", passes=line("i", 8),
       inputs=lambda r: dict(a=positive_definite(r, 21)),
       expect=lambda a: dict(a=np.linalg.cholesky(a) + np.triu(a, 1)))


def doolittle(a):
    n = len(a)
    lower, upper = np.eye(n), np.zeros((n, n))
    for i in range(n):
        upper[i, i:] = a[i, i:] - lower[i, :i] @ upper[:i, i:]
        lower[i + 1:, i] = (a[i + 1:, i] - lower[i + 1:, :i] @ upper[:i, i]) / upper[i, i]
    return dict(a=np.tril(lower, -1) + upper)


values("polybench_lu", """
kernel lu
  domain {[k]: 0 <= k < n - 1}
  domain [k, n] -> {[r]: k < r < n}
  domain [k, n] -> {[i, j]: k < i < n and k < j < n}
  assume n >= 2
  arg a: float64[n, n]
  option seq_dependencies
begin
  for k
    a[r, k] = a[r, k] / a[k, k]
    ... gbarrier
    a[i, j] = a[i, j] - a[i, k] * a[k, j]
    ... gbarrier
  end
end
""", passes=[*line("r", 8), *tile("i", "j")], inputs=lambda r: dict(a=dominant(r, 19)), expect=doolittle)

values("polybench_trisolv", """
kernel trisolv
  domain {[i]: 0 <= i < n}
  domain [i] -> {[j]: 0 <= j < i}
  arg a: float64[n, n]
  arg b: float64[n]
  arg x: float64[n] {output}
begin
  x[i] = (b[i] - sum(j, a[i, j] * x[j])) / a[i, i]
end
""", passes=["--split-iname=iname=j inner-length=4 inner-tag=unr"],
       inputs=lambda r: dict(a=dominant(r, 31), b=r.f64(31)),
       expect=lambda a, b: dict(x=np.linalg.solve(np.tril(a), b)))


def yule_walker(r):
    lags = np.abs(np.subtract.outer(np.arange(len(r)), np.arange(len(r))))
    return dict(y=np.linalg.solve(np.concatenate([[1.0], r])[lags], -r))


values("polybench_durbin", """
kernel durbin
  domain {[k]: 0 <= k < n}
  domain [k] -> {[p]: 0 <= p < k}
  domain [k] -> {[i]: 0 <= i < k}
  domain [k] -> {[j]: 0 <= j < k}
  assume n >= 1
  arg r: float64[n]
  arg y: float64[n] {output}
  temp reflection, variance: float64
  temp flipped: float64[n] {space=global}
  option seq_dependencies
begin
  variance = 1
  for k
    reflection = -(r[k] + sum(p, r[k - 1 - p] * y[p])) / variance
    flipped[i] = y[k - 1 - i]
    y[j] = y[j] + reflection * flipped[j]
    y[k] = reflection
    variance = variance * (1 - reflection * reflection)
  end
end
""", inputs=lambda r: dict(r=r.f64(23) * 0.3 ** np.arange(1, 24) + r.f64(23) / 200), expect=yule_walker)

# Data mining.


def samples_with_a_flat_column(r):
    data = r.f64(33, 19)
    data[:, 5] = 2 + data[:, 5] / 100
    return dict(data=data)


def correlation(data):
    spread = data.std(axis=0)
    scores = (data - data.mean(axis=0)) / np.where(spread <= 0.1, 1, spread)
    corr = scores.T @ scores / len(data)
    np.fill_diagonal(corr, 1)
    return dict(corr=corr)


values("polybench_correlation", """
kernel correlation
  domain {[c, p, q]: 0 <= c < m and 0 <= p, q < n}
  domain {[i, j, k]: 0 <= i, j < m and 0 <= k < n}
  assume n, m >= 1
  arg data: float64[n, m]
  temp mean, scale: float64[m] {space=global}
  option seq_dependencies
begin
  score(row, column) := (data[row, column] - mean[column]) / scale[column]
  for c
    <> average = sum(p, data[p, c]) / n
    <> spread = sqrt(sum(q, (data[q, c] - average) ** 2) / n)
    mean[c] = average
    scale[c] = if(spread <= 0.1, 1, spread)
  end
  ... gbarrier
  for i, j
    <> moment = sum(k, score(k, i) * score(k, j)) / n
    corr[i, j] = if(i == j, 1, moment)
  end
end
""", passes=[*line("c", 8), *tile("i", "j")], inputs=samples_with_a_flat_column, expect=correlation)

# Stencils. Boundary values stay as they were given.


def interior(a, *offsets):
    return a[tuple(slice(1 + d, n - 1 + d) for d, n in zip(offsets, a.shape, strict=False))]


def jacobi_2d(steps, a, b):
    for source, target in [(a, b), (b, a)] * steps:
        cross = [(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)]
        interior(target, 0, 0)[...] = np.mean([interior(source, *d) for d in cross], axis=0)
    return dict(a=a, b=b)


values("polybench_jacobi_2d", """
kernel jacobi_2d
  domain {[t]: 0 <= t < steps}
  domain {[i, j]: 1 <= i, j < n - 1}
  domain {[r, s]: 1 <= r, s < n - 1}
  assume n >= 3
  arg a, b: float64[n, n]
  option seq_dependencies
begin
  for t
    b[i, j] = 0.2 * (a[i - 1, j] + a[i, j - 1] + a[i, j] + a[i, j + 1] + a[i + 1, j])
    ... gbarrier
    a[r, s] = 0.2 * (b[r - 1, s] + b[r, s - 1] + b[r, s] + b[r, s + 1] + b[r + 1, s])
    ... gbarrier
  end
end
""", passes=[*tile("i", "j"), *tile("r", "s")],
       inputs=lambda r: dict(steps=5, a=r.f64(23, 23), b=r.f64(23, 23)), expect=jacobi_2d)


def heat_3d(steps, a, b):
    for source, target in [(a, b), (b, a)] * steps:
        centre = interior(source, 0, 0, 0)
        curvature = sum(interior(source, *d) - 2 * centre + interior(source, *-d) for d in np.eye(3, dtype=int))
        interior(target, 0, 0, 0)[...] = centre + curvature / 8
    return dict(a=a, b=b)


values("polybench_heat_3d", """
kernel heat_3d
  domain {[t]: 0 <= t < steps}
  domain {[i, j, k]: 1 <= i, j, k < n - 1}
  domain {[p, q, r]: 1 <= p, q, r < n - 1}
  assume n >= 3
  arg a, b: float64[n, n, n]
  option seq_dependencies
begin
  a_pair(x, y, z, dx, dy, dz) := a[x - dx, y - dy, z - dz] + a[x + dx, y + dy, z + dz]
  b_pair(x, y, z, dx, dy, dz) := b[x - dx, y - dy, z - dz] + b[x + dx, y + dy, z + dz]
  for t
    b[i, j, k] = a[i, j, k] / 4 + (a_pair(i, j, k, 1, 0, 0) + a_pair(i, j, k, 0, 1, 0) + a_pair(i, j, k, 0, 0, 1)) / 8
    ... gbarrier
    a[p, q, r] = b[p, q, r] / 4 + (b_pair(p, q, r, 1, 0, 0) + b_pair(p, q, r, 0, 1, 0) + b_pair(p, q, r, 0, 0, 1)) / 8
    ... gbarrier
  end
end
""", passes=[*tile("j", "k"), *tile("q", "r"), "--tag-inames=tags=i:g.2,p:g.2"],
       inputs=lambda r: dict(steps=3, a=r.f64(13, 13, 13), b=r.f64(13, 13, 13)), expect=heat_3d)


def fdtd_2d(drive, ex, ey, hz):
    for value in drive:
        ey[0] = value
        ey[1:] -= np.diff(hz, axis=0) / 2
        ex[:, 1:] -= np.diff(hz, axis=1) / 2
        hz[:-1, :-1] -= 0.7 * (np.diff(ex, axis=1)[:-1] + np.diff(ey, axis=0)[:, :-1])
    return dict(ex=ex, ey=ey, hz=hz)


values("polybench_fdtd_2d", """
kernel fdtd_2d
  domain {[t]: 0 <= t < steps}
  domain {[i, j]: 0 <= i < n and 0 <= j < m}
  domain {[r, s]: 0 <= r < n - 1 and 0 <= s < m - 1}
  assume n, m >= 2
  arg drive: float64[steps]
  arg ex, ey, hz: float64[n, m]
  option seq_dependencies
begin
  for t
    for i, j
      if i == 0
        ey[i, j] = drive[t]
      else
        ey[i, j] = ey[i, j] - 0.5 * (hz[i, j] - hz[i - 1, j])
      end
      if j > 0
        ex[i, j] = ex[i, j] - 0.5 * (hz[i, j] - hz[i, j - 1])
      end
    end
    ... gbarrier
    hz[r, s] = hz[r, s] - 0.7 * ((ex[r, s + 1] - ex[r, s]) + (ey[r + 1, s] - ey[r, s]))
    ... gbarrier
  end
end
""", passes=[*tile("i", "j"), *tile("r", "s")],
       inputs=lambda r: dict(drive=r.f64(6), ex=r.f64(14, 25), ey=r.f64(14, 25), hz=r.f64(14, 25)), expect=fdtd_2d)


def seidel_2d(steps, a):
    for _, i, j in np.ndindex(steps, len(a) - 2, len(a) - 2):
        a[i + 1, j + 1] = a[i:i + 3, j:j + 3].mean()
    return dict(a=a)


values("polybench_seidel_2d", """
kernel seidel_2d
  domain {[j, i, t]: 0 <= t < steps and 1 <= i, j < n - 1}
  arg a: float64[n, n]
begin
  three(row, column) := a[row, column - 1] + a[row, column] + a[row, column + 1]
  for t, i, j
    a[i, j] = (three(i - 1, j) + three(i, j) + three(i + 1, j)) / 9
  end
end
""", passes=["--prioritize-loops=loop-priority=t,i,j"],
       inputs=lambda r: dict(steps=4, a=r.f64(15, 15)), expect=seidel_2d)

# Dynamic programming.


def shortest_paths(distance):
    for _ in range(len(distance).bit_length()):  # each min-plus square doubles the number of hops
        distance = np.minimum(distance, (distance[:, :, None] + distance[None]).min(axis=1))
    return dict(distance=distance)


# Row and column k are copied first, so that no work-item reads what another one writes.
values("polybench_floyd_warshall", """
kernel floyd_warshall
  domain {[k]: 0 <= k < n}
  domain {[v]: 0 <= v < n}
  domain {[i, j]: 0 <= i, j < n}
  arg distance: float64[n, n]
  temp inward, outward: float64[n] {space=global}
  option seq_dependencies
begin
  for k
    for v
      inward[v] = distance[v, k]
      outward[v] = distance[k, v]
    end
    ... gbarrier
    distance[i, j] = fmin(distance[i, j], inward[i] + outward[j])
    ... gbarrier
  end
end
""", passes=[*line("v", 16), *tile("i", "j")],
       inputs=lambda r: dict(distance=r.f64(22, 22) ** 6), expect=shortest_paths)


def nussinov(bases, pairs):
    @functools.cache
    def best(i, j):
        if j <= i:
            return 0
        closed = best(i + 1, j - 1) + (j - i > 1 and int(bases[i] + bases[j]) == 3)
        return max(closed, *(best(i, k) + best(k + 1, j) for k in range(i, j)))

    return dict(pairs=np.array([[best(i, j) for j in range(len(bases))] for i in range(len(bases))], np.float64))


# The cells of one diagonal of the table are independent.
values("polybench_nussinov", """
kernel nussinov
  domain {[span]: 1 <= span < n}
  domain [span, n] -> {[i, cut]: 0 <= i < n - span and 0 <= cut < span}
  domain [span, n] -> {[d]: 0 <= d < n - span}
  assume n >= 2
  arg bases: int32[n]
  arg pairs: float64[n, n]
  temp diagonal: float64[n] {space=global}
  option seq_dependencies
begin
  for span
    for i
      <> closed = pairs[i + 1, i + span - 1] + if(span > 1 and bases[i] + bases[i + span] == 3, 1, 0)
      <> divided = max(cut, pairs[i, i + cut] + pairs[i + cut + 1, i + span])
      diagonal[i] = fmax(closed, divided)
    end
    ... gbarrier
    pairs[d, d + span] = diagonal[d]
    ... gbarrier
  end
end
""", passes=[*line("i", 8), *line("d", 8)],
       inputs=lambda r: dict(bases=r.i32(0, 4, 27), pairs=np.zeros((27, 27))), expect=nussinov)
