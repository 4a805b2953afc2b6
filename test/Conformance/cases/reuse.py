"""Moving data closer: prefetch, precompute and buffers. Counts show that the traffic really moved."""

import numpy as np
from case import values

MATMUL = """
kernel matmul
  domain {[i, j, k]: 0 <= i < n and 0 <= j < l and 0 <= k < m}
  assume n, m, l >= 1
  arg a, b: float32
begin
  c[i, j] = sum(k, a[i, k] * b[k, j])
end
"""

values("matmul_prefetched", MATMUL,
       passes=["--split-iname=iname=i inner-length=16 outer-tag=g.0 inner-tag=l.1",
               "--split-iname=iname=j inner-length=16 outer-tag=g.1 inner-tag=l.0",
               "--split-iname=iname=k inner-length=16",
               "--add-prefetch=var-name=a sweep-inames=k_inner,i_inner default-tag=l.auto"
               " fetch-outer-inames=i_outer,j_outer,k_outer",
               "--add-prefetch=var-name=b sweep-inames=j_inner,k_inner default-tag=l.auto"
               " fetch-outer-inames=i_outer,j_outer,k_outer"],
       creates=["a_fetch", "b_fetch"],
       inputs=lambda r: dict(a=r.f32(37, 50), b=r.f32(50, 21)),
       expect=lambda a, b: dict(c=a @ b),
       params=dict(n=512, m=256, l=128),
       counts=[("sync", dict(kind="kernel_launch"), 1),
               ("sync", dict(kind="barrier_local"), 2 * 256 // 16),
               ("ops", dict(dtype="float32"), 2 * 512 * 256 * 128 // 32),
               ("memory", dict(variable="a", direction="load", lid_strides={0: 1, 1: 256}), 512 * 256 * 128 // 16),
               ("memory", dict(variable="c", direction="store"), 4 * 512 * 128, "bytes"),
               ("footprint", dict(variable="b", direction="read"), 256 * 128)])

# Each work-item holds a 2 x 4 block of c, so a group of 8 x 8 covers 16 x 32 and fetches that much less.
values("matmul_register_tiled", MATMUL,
       passes=["--split-iname=iname=i inner-length=16 outer-tag=g.1",
               "--split-iname=iname=j inner-length=32 outer-tag=g.0",
               "--split-iname=iname=i_inner inner-length=8 outer-iname=i_reg inner-iname=i_lane"
               " outer-tag=ilp inner-tag=l.1",
               "--split-iname=iname=j_inner inner-length=8 outer-iname=j_reg inner-iname=j_lane"
               " outer-tag=ilp inner-tag=l.0",
               "--split-iname=iname=k inner-length=8",
               "--add-prefetch=var-name=a sweep-inames=i_reg,i_lane,k_inner default-tag=l.auto"
               " fetch-outer-inames=i_outer,j_outer,k_outer",
               "--add-prefetch=var-name=b sweep-inames=k_inner,j_reg,j_lane default-tag=l.auto"
               " fetch-outer-inames=i_outer,j_outer,k_outer"],
       creates=["a_fetch", "b_fetch"],
       inputs=lambda r: dict(a=r.f32(35, 19), b=r.f32(19, 45)),
       expect=lambda a, b: dict(c=a @ b),
       params=dict(n=64, m=40, l=96),
       counts=[("sync", dict(kind="barrier_local"), 2 * 40 // 8),
               ("memory", dict(variable="a", direction="load"), 64 * 40 * 96 // 32),
               ("memory", dict(variable="b", direction="load"), 64 * 40 * 96 // 16)])

FIVE_POINT = """
kernel five_point
  domain {[i, j]: 0 <= i < n and 0 <= j < m}
  assume n, m >= 1
  arg u: float32[n + 2, m + 2]
begin
  v[i, j] = u[i, j + 1] + 2 * u[i + 1, j] + 3 * u[i + 1, j + 1] + 4 * u[i + 1, j + 2] + 5 * u[i + 2, j + 1]
end
"""


def five_point(name, passes, **more):
    values(name, FIVE_POINT, passes=passes, **more, inputs=lambda r: dict(u=r.f32(21, 39)),
           expect=lambda u: dict(v=u[:-2, 1:-1] + 2 * u[1:-1, :-2] + 3 * u[1:-1, 1:-1] + 4 * u[1:-1, 2:]
                                 + 5 * u[2:, 1:-1]))


five_point("prefetch_halo_wider_than_the_group",
           ["--split-iname=iname=i inner-length=8 outer-tag=g.1 inner-tag=l.1",
            "--split-iname=iname=j inner-length=16 outer-tag=g.0 inner-tag=l.0",
            "--add-prefetch=var-name=u sweep-inames=i_inner,j_inner fetch-bounding-box default-tag=l.auto"],
           creates=["u_fetch"], params=dict(n=24, m=32),
           counts=[("sync", dict(kind="barrier_local"), 1),
                   ("memory", dict(variable="u_fetch", space="local", direction="load"), 5 * 24 * 32 // 32)])

# The group has the 8 x 16 shape of the fetch, and its rim is idle afterwards.
five_point("prefetch_halo_sets_the_group_size",
           ["--split-iname=iname=i inner-length=6 outer-tag=g.1 inner-tag=l.1",
            "--split-iname=iname=j inner-length=14 outer-tag=g.0 inner-tag=l.0",
            "--add-prefetch=var-name=u sweep-inames=i_inner,j_inner fetch-bounding-box",
            "--tag-inames=tags=u_dim_0:l.1,u_dim_1:l.0"],
           creates=["u_fetch", "u_dim_0", "u_dim_1"], params=dict(n=18, m=28),
           counts=[("memory", dict(variable="u", direction="load"), 3 * 2 * 8 * 16)])

values("prefetch_into_private", """
kernel nearest
  domain {[i, j, d]: 0 <= i < n and 0 <= j < m and 0 <= d < 3}
  assume n, m >= 1
  arg points, sites: float32
begin
  distance[i] = min(j, sum(d, abs(points[i, d] - sites[j, d])))
end
""", passes=["--split-iname=iname=i inner-length=32 outer-tag=g.0 inner-tag=l.0",
             "--add-prefetch=var-name=points sweep-inames=d dim-arg-names=point,axis temporary-name=mine"
             " temporary-address-space=private default-tag=unr"],
       creates=["mine", "axis"],
       inputs=lambda r: dict(points=r.f32(45, 3), sites=r.f32(11, 3)),
       expect=lambda points, sites: dict(distance=abs(points[:, None] - sites).sum(2).min(1)),
       params=dict(n=64, m=11),
       counts=[("memory", dict(variable="points"), 64 * 3), ("sync", dict(kind="barrier_local"), 0)])

values("prefetch_whole_slices", """
kernel both_directions
  domain {[e, i, j, k]: 0 <= e < n and 0 <= i, j, k < 6}
  assume n >= 1
  arg D: float32[6, 6]
  arg u: float32[n, 6, 6]
begin
  w[e, i, j] = sum(k, D[i, k] * u[e, k, j] + D[j, k] * u[e, i, k])
end
""", passes=["--tag-inames=tags=e:g.0,i:l.1,j:l.0",
             "--add-prefetch=var-name='D[:,:]' default-tag=l.auto fetch-outer-inames=e",
             "--add-prefetch=var-name='u[e,:,:]' default-tag=l.auto fetch-outer-inames=e"],
       creates=["D_fetch", "u_fetch"],
       inputs=lambda r: dict(D=r.f32(6, 6), u=r.f32(5, 6, 6)),
       expect=lambda D, u: dict(w=D @ u + u @ D.T),
       params=dict(n=5),
       counts=[("memory", dict(variable="D"), 5 * 36), ("memory", dict(variable="u"), 5 * 36)])

values("prefetch_makes_a_transpose_contiguous", """
kernel transpose
  domain {[i, j]: 0 <= i < n and 0 <= j < m}
  assume n, m >= 1
  arg a: int32
begin
  b[j, i] = a[i, j]
end
""", passes=["--split-iname=iname=i inner-length=8 outer-tag=g.0 inner-tag=l.0",
             "--split-iname=iname=j inner-length=8 outer-tag=g.1 inner-tag=l.1",
             "--add-prefetch=var-name=a sweep-inames=i_inner,j_inner default-tag=l.auto"],
       creates=["a_fetch"], inputs=lambda r: dict(a=r.i32(0, 9999, 19, 30)), expect=lambda a: dict(b=a.T),
       params=dict(n=24, m=40),
       counts=[("memory", dict(variable="a", lid_strides={0: 1, 1: 40}), 24 * 40),
               ("memory", dict(variable="b", lid_strides={0: 1, 1: 24}), 24 * 40),
               ("sync", dict(kind="barrier_local"), 1)])

# Substitution rules

values("extract_and_precompute_in_local", """
kernel window
  domain {[i, k]: 0 <= i < n and 0 <= k < 5}
  assume n >= 1
  arg x: float32[n + 4]
  arg taps: float32[5]
begin
  y[i] = sum(k, taps[k] * exp(x[i + k]))
end
""", passes=["--extract-subst=subst-name=grown template='exp(x[p])' parameters=p",
             "--split-iname=iname=i inner-length=28 outer-tag=g.0 inner-tag=l.0",
             "--precompute=subst-use=grown sweep-inames=i_inner,k precompute-inames=cell temporary-name=tile"
             " temporary-address-space=local default-tag=l.0"],
       creates=["tile", "cell"],
       inputs=lambda r: dict(x=r.f32(75), taps=r.f32(5)),
       expect=lambda x, taps: dict(y=np.correlate(np.exp(x), taps)),
       params=dict(n=84),
       counts=[("ops", dict(name="func:exp"), 3), ("memory", dict(variable="x"), 3 * 32),
               ("sync", dict(kind="barrier_local"), 1)])

PHASES = """
kernel phases
  domain {[i, j]: 0 <= i < n and 0 <= j < m}
  assume n, m >= 1
  arg angle, gain: float32
begin
  wave(p) := sin(angle[p])
  field[i, j] = gain[i] * wave(j) + wave(j)
end
"""


def phases(name, passes, sines, counts=(), **more):
    values(name, PHASES, passes=passes, **more,
           inputs=lambda r: dict(angle=r.f32(23), gain=r.f32(10)),
           expect=lambda angle, gain: dict(field=(gain[:, None] + 1) * np.sin(angle)),
           params=dict(n=10, m=32), counts=[("ops", dict(name="func:sin"), sines), *counts])


phases("precompute_a_strip_in_private",
       ["--split-iname=iname=j inner-length=4 outer-tag=g.0",
        "--precompute=subst-use=wave sweep-inames=j_inner temporary-name=strip temporary-address-space=private"],
       sines=32, creates=["strip"])

# For a global temporary the pass itself puts a global barrier before the uses.
phases("precompute_in_global_with_its_own_launch",
       ["--precompute=subst-use=wave sweep-inames=j precompute-inames=entry temporary-name=table"
        " temporary-address-space=global",
        "--tag-inames=tags=entry:g.0,j:g.0"],
       sines=32, creates=["table"],
       counts=[("sync", dict(kind="kernel_launch"), 2),
               ("memory", dict(variable="table", space="global", direction="store"), 32)])

# The template reaches across the edge of the rule, so it matches only once the rule is expanded.
values("expand_then_extract_a_larger_rule", """
kernel soften
  domain {[i, j]: 0 <= i < n and 0 <= j < m}
  assume n, m >= 1
  arg radius, charge: float32
begin
  damped(v) := exp(v)
  y[i, j] = charge[j] / sqrt(damped(radius[i]))
end
""", passes=["--expand-subst",
             "--extract-subst=subst-name=reach template='sqrt(exp(radius[p]))' parameters=p",
             "--precompute=subst-use=reach temporary-name=hoisted"],
       creates=["hoisted"],
       inputs=lambda r: dict(radius=r.f32(9), charge=r.f32(13)),
       expect=lambda radius, charge: dict(y=charge / np.sqrt(np.exp(radius))[:, None]),
       params=dict(n=9, m=13), counts=[("ops", dict(name="func:sqrt"), 9), ("ops", dict(name="func:exp"), 9)])

values("assignment_to_subst_recomputes_instead_of_storing", """
kernel slopes
  domain {[i]: 0 <= i <= n}
  domain {[j]: 0 <= j < n}
  arg x: float32[n + 1]
  temp height: float32[n + 1] {space=global}
begin
  height[i] = log(x[i])
  slope[j] = height[j + 1] - height[j]
end
""", passes=["--assignment-to-subst=lhs-name=height"], creates=["height_subst"],
       inputs=lambda r: dict(x=r.f32(18)), expect=lambda x: dict(slope=np.diff(np.log(x))),
       params=dict(n=17),
       counts=[("ops", dict(name="func:log"), 2 * 17), ("memory", dict(variable="height"), 0)])

# Buffers

DEPOSIT = """
kernel deposit
  domain {[i, c, k]: 0 <= i < n and 0 <= c < 3 and 0 <= k < m}
  assume n, m >= 1
  arg amount, share, total: float32
begin
  total[i, c] = total[i, c] + amount[i, k] * share[k, c]
end
"""


def deposit(name, options, adds):
    values(name, DEPOSIT,
           passes=["--split-iname=iname=i inner-length=32 outer-tag=g.0 inner-tag=l.0",
                   f"--buffer-array=var-name=total buffer-inames=c {options}"],
           creates=["total_buf"],
           inputs=lambda r: dict(amount=r.f32(41, 7), share=r.f32(7, 3), total=r.f32(41, 3)),
           expect=lambda amount, share, total: dict(total=total + amount @ share),
           params=dict(n=64, m=7),
           counts=[("memory", dict(variable="total", direction="load"), 64 * 3),
                   ("memory", dict(variable="total", direction="store"), 64 * 3),
                   ("ops", dict(name="add", dtype="float32"), adds * 64 * 3 // 32)])


deposit("buffer_reads_and_writes_once", "default-tag=unr", adds=7)
deposit("buffer_with_init_and_store_expressions",
        "default-tag=unr init-expression=0 store-expression='base + buffer'", adds=7 + 1)

values("buffer_a_tile_in_local", """
kernel compound
  domain {[row, k, year]: 0 <= row < n and 0 <= k < 8 and 0 <= year < 5}
  assume n >= 1
  arg a: float32[n, 8]
  arg growth: float32[5]
begin
  a[row, k] = a[row, k] * growth[year]
end
""", passes=["--split-iname=iname=row inner-length=4 outer-tag=g.0 inner-tag=l.1", "--tag-inames=tags=k:l.0",
             "--buffer-array=var-name=a buffer-inames=row_inner,k temporary-scope=local"],
       creates=["a_buf"],
       inputs=lambda r: dict(a=r.f32(14, 8), growth=r.f32(5)), expect=lambda a, growth: dict(a=a * growth.prod()),
       params=dict(n=16),
       counts=[("memory", dict(variable="a", direction="load"), 16 * 8),
               ("memory", dict(variable="a", direction="store"), 16 * 8),
               ("memory", dict(variable="a_buf", space="local", direction="store"), (1 + 5) * 16 * 8 // 32)])

values("collect_common_factors_out_of_a_sum", """
kernel invoice
  domain {[i, k]: 0 <= i < n and 0 <= k < m}
  assume n, m >= 1
  arg price, hours, rate, travel: float32
begin
  for i
    <float32> bill = 0  {id=clear}
    for k
      bill = bill + price[i] * hours[i, k] * rate[k]  {id=labour, dep=clear}
      bill = bill + travel[i, k] * price[i]  {id=journey, dep=labour}
    end
    owed[i] = bill  {dep=journey}
  end
end
""", passes=["--collect-common-factors-on-increment=var-name=bill"],
       inputs=lambda r: dict(price=r.f32(9), hours=r.f32(9, 14), rate=r.f32(14), travel=r.f32(9, 14)),
       expect=lambda price, hours, rate, travel: dict(owed=price * (hours @ rate + travel.sum(1))),
       params=dict(n=9, m=14),
       counts=[("memory", dict(variable="price"), 9), ("ops", dict(name="mul", dtype="float32"), 9 * 14 + 9)])
