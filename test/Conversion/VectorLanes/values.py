# RUN: %python %s
"""Work-items as vector lanes, against NumPy, with and without masked instructions."""

import numpy as np
from kernels import expect, run

rng = np.random.default_rng(0)
n = 150
x = rng.uniform(0.5, 1.5, 3 * n)
starts = rng.integers(0, 5, n).astype(np.int32)
stops = starts + rng.integers(-2, 9, n).astype(np.int32)
at = rng.permutation(n).astype(np.int32)
i = np.arange(n)


def heavy(v):
    """Enough arithmetic that vectors pay, whatever the accesses cost."""
    for _ in range(8):
        v = np.sqrt(v + 1) * 2
    return v


def check(head, body, items, given=(), **expected):
    source = f"""
kernel lanes
  domain {{[i]: 0 <= i < n}}
  assume n >= 150
  {head}
  arg x: float64[3*n]
  arg starts, stops, at: int32[n]
begin
  once(v) := sqrt(v + 1) * 2
  heavy(v) := once(once(once(once(once(once(once(once(v))))))))
  for i
    {body}
  end
end
"""
    for chip in ("native", "generic"):
        passes = [f"--split-iname=iname=i inner-length={items} outer-tag=g.0 inner-tag=l.0", f"--chip={chip}"]
        expect(run(source, passes, x=x, starts=starts, stops=stops, at=at, **dict(given)), **expected)


# Every kind of subscript, in groups that fill their vectors and in those that do not.
scattered = np.zeros(n)
scattered[at] = heavy(x[:n])
for items in (32, 13):
    check("arg a, b, c, d: float64[n]\n arg e: float64[n, 2]", """
      a[i] = heavy(x[3*i + 1] + x[n - 1 - i] + x[0] + i)
      b[(i + 7) % n] = heavy(x[(i + 40) % n] + x[max(i - 1, 0)] + x[i // 4]) {id=b, nosync=b}
      c[n - 1 - i] = heavy(x[at[i]])
      d[at[i]] = heavy(x[i]) {id=d, nosync=d}
      e[i, 1] = exp(x[i]) + x[i]**x[i + 1] + floor(x[i] * 4)""", items,
          a=heavy(x[3 * i + 1] + x[n - 1 - i] + x[0] + i),
          b=np.roll(heavy(x[(i + 40) % n] + x[np.maximum(i - 1, 0)] + x[i // 4]), 7),
          c=heavy(x[at])[::-1], d=scattered,
          e=np.stack([0 * i, np.exp(x[i]) + x[i] ** x[i + 1] + np.floor(x[i] * 4)], 1))

# Conditions. A load that is out of bounds and a division by zero lie in the branches not taken.
check("arg a, b, c: float64[n]", """
      a[i] = heavy(x[i - 100]) if i >= 100 else (heavy(x[i + 300]) if 140 - i > 70 else 2)
      b[i] = heavy(x[i]) + (1000 // starts[i] if starts[i] != 0 else 0)
      if x[i] > 1 and i <= 2*n - 170
        c[i] = heavy(x[i] if n > 3 else 0)
      end""", 64,
      a=np.where(i >= 100, heavy(x[i - 100]), np.where(i < 70, heavy(x[i + 300]), 2)),
      b=heavy(x[i]) + np.where(starts != 0, 1000 // np.maximum(starts, 1), 0),
      c=np.where((x[i] > 1) & (i <= 2 * n - 170), heavy(x[i]), 0))

# Loops whose bounds differ from lane to lane, and a private array with such subscripts.
check("""domain {[j]: first <= j < last}
  domain {[k]: 0 <= k <= i}
  domain {[p]: 0 <= p < 5}
  temp own: float64[5] {space=private}
  arg a, b, c: float64[n]""", """
      <int32> first = starts[i]
      <int32> last = stops[i]
      a[i] = sum(j, heavy(x[j] + i))
      b[i] = sum(k, heavy(x[k]))
      own[p] = heavy(x[i] + p) {id=fill}
      own[starts[i]] = 0 {id=clear, dep=fill}
      c[i] = own[(starts[i] + 1) % 5] + own[2] {dep=clear}""", 32,
      a=[heavy(x[starts[m]:max(stops[m], 0)] + m).sum() for m in i], b=np.cumsum(heavy(x[:n])),
      c=heavy(x[i] + (starts + 1) % 5) + np.where(starts == 2, 0, heavy(x[i] + 2)))

# Inactive lanes hold wild subscripts, and must neither load from them nor store to them.
wild = np.where(starts < 2, at, -2**31 + i).astype(np.int32)
kept = np.full(n, -1.0)
kept[at[starts < 2]] = heavy(x[at[starts < 2] + 1])
check("arg a: float64[n]\n arg wild: int32[n]", """
      if starts[i] < 2
        a[wild[i]] = heavy(x[wild[i] + 1]) {id=a, nosync=a}
      end""", 32, given={"wild": wild, "a": np.full(n, -1.0)}, a=kept)

# An atomic update takes the lanes in turn.
check("arg bins: float64[5] {atomic}", "bins[starts[i]] = bins[starts[i]] + heavy(x[i]) {atomic}", 32,
      given={"bins": np.zeros(5)}, bins=np.bincount(starts, heavy(x[i])))

# The lanes are those of l.1, along which the elements are adjacent.
a = rng.uniform(size=(3, 32)).astype(np.float32)
expect(run("""
kernel second_axis
  domain {[r, c]: 0 <= r < 3 and 0 <= c < 32}
  arg a: float32[3, 32]
  tag r: l.0
  tag c: l.1
begin
  b[r, c] = 2 * a[r, c] + r
end
""", a=a), b=2 * a + np.arange(3)[:, None])

# Sequential loops around a sum. Iterations that depend on each other, near or far, must keep their order.
for distance in (0, 1, 5, 21):
    a, y = rng.uniform(size=(6, 21)), rng.uniform(size=42)
    want = y.copy()
    for m in range(21):
        want[m + distance] = a[:, m].sum() * want[m]
    expect(run(f"""
kernel sequential
  domain {{[i, k]: 0 <= i < 21 and 0 <= k < 6}}
  arg a: float64[6, 21]
  arg y: float64[42]
begin
  y[i + {distance}] = sum(k, a[k, i]) * y[i]
end
""", a=a, y=y), y=want)
