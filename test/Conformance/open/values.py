"""Wrong values, crashes and wrong refusals that need no illegal schedule. Fix the whole kind, on every target."""

import numpy as np
from case import refused, values

INT_MIN, INT_MAX = -2**31, 2**31 - 1
LANES = ["--split-iname=iname=p inner-length=4 inner-tag=vec"]

values("rounded_division_at_the_ends", """
kernel divide
  domain {[p]: 0 <= p < 5}
  arg v, d: int32[5]
begin
  up[p] = ceil_div(v[p], 10)
  up_by[p] = ceil_div(v[p], d[p])
end
""", inputs=lambda r: dict(v=np.int32([INT_MIN, INT_MIN, -11, 24, INT_MAX]), d=np.int32([3, 7, INT_MIN, -5, 2])),
       expect=lambda v, d: dict(up=np.int32(-(-np.int64(v) // 10)), up_by=np.int32(-(-np.int64(v) // d))))

QUOTIENTS = """
kernel quotients
  domain {[p]: 0 <= p < n}
  arg v, d: %s[n]
begin
  q[p] = %s(v[p], d[p])
end
"""
values("idle_lanes_do_not_divide", QUOTIENTS % ("int32", "trunc_div"), passes=LANES,
       inputs=lambda r: dict(v=r.i32(1, 99, 21), d=r.i32(1, 4, 21)), expect=lambda v, d: dict(q=v // d))
values("unsigned_rounded_division_by_zero", QUOTIENTS % ("uint32", "ceil_div"),
       inputs=lambda r: dict(v=np.uint32([7, 7]), d=np.uint32([2, 0])), expect=lambda v, d: dict(q=np.uint32([4, 0])))

values("a_stored_product_is_rounded", """
kernel excess
  domain {[p]: 0 <= p < 16}
  arg x, y, known: float32[16]
begin
  for p
    <float32> product = x[p] * y[p]
    same[p] = int32(product - known[p] == 0)
  end
end
""", inputs=lambda r: (lambda x, y: dict(x=x, y=y, known=x * y))(r.f32(16), r.f32(16)),
       expect=lambda x, y, known: dict(same=np.ones(16, np.int32)))

# Fails on vulkan.
values("narrowing_rounds_once", """
kernel narrow
  domain {[p]: 0 <= p < 2}
  arg d: float64[2]
begin
  steps[p] = (float32(float16(d[p])) - 1) * 1024
end
""", inputs=lambda r: dict(d=1 + 2.0**-11 * np.float64([1, 3]) + 2.0**-40 * np.float64([1, -1])),
       expect=lambda d: dict(steps=np.float32([1, 1])))

values("bounds_know_a_scalars_type", """
kernel window
  domain {[p]: lo <= p < hi}
  arg lo, hi: uint8
  arg x, y: float32[256]
begin
  y[p] = x[p]
end
""", inputs=lambda r: dict(lo=130, hi=250, x=r.f32(256), y=r.f32(256)),
       expect=lambda lo, hi, x, y: dict(y=np.concatenate([y[:lo], x[lo:hi], y[hi:]])))

values("half_precision_sum_does_not_stall", """
kernel total
  domain {[j]: 0 <= j < n}
  arg x: float16[n]
  arg y: float32[]
begin
  y = sum(j, x[j])
end
""", inputs=lambda r: dict(x=np.float16(r.f32(8192))), expect=lambda x: dict(y=np.float32(x).sum()), tolerance=2e-3)

values("sum_of_bytes_does_not_wrap", """
kernel total
  domain {[j]: 0 <= j < n}
  arg x: uint8[n]
  arg y: int32[]
begin
  y = sum(j, x[j])
end
""", inputs=lambda r: dict(x=np.uint8(r.i32(0, 256, 500))), expect=lambda x: dict(y=np.int32(x.sum())))


def stepped(u, source):
    for t in range(len(source)):
        u[(t + 1) % 3, 1:-1] = (u[t % 3, :-2] + u[t % 3, 2:] + u[(t - 1) % 3, 1:-1]) / 3 + source[t, 1:-1]
    return dict(u=u)


values("blocking_leaves_the_time_loop_outside", """
kernel levels
  domain {[t, c]: 0 <= t < steps and 1 <= c < n - 1}
  arg u: float32[3, n]
  arg source: float32[steps, n]
begin
  u[(t + 1) % 3, c] = (u[t % 3, c - 1] + u[t % 3, c + 1] + u[(t - 1) % 3, c]) / 3 + source[t, c]
end
""", passes=["--block-loops=sizes=4 innermost"], inputs=lambda r: dict(u=r.f32(3, 23), source=r.f32(17, 23)),
       expect=stepped)

values("precompute_names_the_swept_axes", """
kernel pairs
  domain {[e, a, b]: 0 <= e < 4 and 0 <= a < 3 and 0 <= b < 7}
  arg u: float32[4, 3]
  arg w: float32[3, 7]
begin
  term(p, q, s) := u[p, q] + w[q, s]
  out[e, a] = sum(b, term(e, a, b))
end
""", passes=["--precompute=subst-use=term sweep-inames=a,b precompute-inames=first,second precompute-outer-inames=e"],
       creates=["first", "second"], inputs=lambda r: dict(u=r.f32(4, 3), w=r.f32(3, 7)),
       expect=lambda u, w: dict(out=7 * u + w.sum(1)))

# Arithmetic on inames and sizes is exact, as the checks assume.

values("guard_does_not_wrap", """
kernel sparse
  domain {[i]: 0 <= i < n}
  arg y: float64[m]
begin
  y[4096 * i] = 1 {if=4096 * i < m}
end
""", inputs=lambda r: dict(n=600000, m=8192), expect=lambda n, m: dict(y=np.float64(np.arange(m) % 4096 == 0)))

values("square_of_an_iname_does_not_wrap", """
kernel basel
  domain {[i]: 1 <= i <= n}
begin
  total = sum(i, 1.0 / (i * i))
end
""", inputs=lambda r: dict(n=100000), expect=lambda n: dict(total=(1 / np.arange(1.0, n + 1) ** 2).sum()))

values("narrow_subscript_does_not_wrap", """
kernel lookup
  domain {[i]: 0 <= i < n}
  arg x: float64[m]
  arg p: int16[n]
begin
  y[i] = x[p[i] * 300 + 1]
end
""", inputs=lambda r: dict(p=np.int16([1, 120]), x=np.arange(40000.0)),
       expect=lambda p, x: dict(y=np.float64([301, 36001])))

values("root_of_a_size_has_the_precision_that_it_meets", """
kernel scale
  domain {[i]: 0 <= i < n}
  arg x: float64[n]
  arg w: float32[n]
begin
  y[i] = x[i] / sqrt(n)
  v[i] = w[i] / sqrt(n)
end
""", inputs=lambda r: dict(x=r.f64(7), w=r.f32(7)), expect=lambda x, w: dict(y=x / 7**0.5, v=w / np.float32(7**0.5)))

values("long_sum_does_not_stall", """
kernel total
  domain {[r, j]: 0 <= r < repeats and 0 <= j < n}
  arg x: float32[n]
begin
  y = sum([r, j], x[j])
end
""", inputs=lambda r: dict(x=np.ones(10000, np.float32), repeats=5000),
       expect=lambda x, repeats: dict(y=np.float32(5e7)), tolerance=1e-4)

values("empty_sum_keeps_its_instruction", """
kernel forward
  domain {[i, j]: 0 <= i < n and 0 <= j < i}
  arg a: float64[n, n]
  arg b, x: float64[n]
begin
  x[i] = (b[i] - sum(j, a[i, j] * x[j])) / a[i, i]
end
""", inputs=lambda r: dict(a=np.ones((3, 3)), b=np.float64([1, 3, 6]), x=np.zeros(3)),
       expect=lambda a, b, x: dict(x=np.float64([1, 2, 3])))

refused("reader_above_the_writer_of_an_input", """
kernel take
  domain {[i]: 0 <= i < n}
  arg x: float64[n]
begin
  old[i] = x[i]
  x[i] = 0
end
""", mentions=["x"])

# No access leaves its array. What is not proved when compiling is checked when running.

refused("subscript_from_data_past_the_end", """
kernel gather
  domain {[i]: 0 <= i < n}
  arg x: float64[m]
  arg p: int32[n]
begin
  y[i] = x[p[i]]
end
""", inputs=lambda r: dict(x=r.f64(8), p=np.int32([0, 8, 3])), mentions=["x"])

refused("product_subscript_past_the_end", """
kernel flat
  domain {[i, j]: 0 <= i < n and 0 <= j < m}
  arg x: float64[n * m]
  arg y: float64[n, m]
begin
  y[i, j] = x[i * m + j + 1]
end
""", inputs=lambda r: dict(x=r.f64(6), n=2, m=3), mentions=["x"], may_refuse=True)

refused("blocking_hides_no_overrun", """
kernel shift
  domain {[i]: 0 <= i < n}
  arg x: float64[n]
begin
  y[i] = x[i + 1]
end
""", passes=["--block-loops=inames=i sizes=?"], mentions=["x"])
