"""Kinds of fault that Python loopy's users have met. Fix the whole kind, not only the kernel here."""

import numpy as np
from case import refused, stats, values

values("uint64_division_as_subscript", """
kernel bucket
  domain {[p]: 0 <= p < 6}
  arg key: uint64[6]
  arg table: float32[8]
begin
  got[p] = table[key[p] // 3]
end
""", inputs=lambda r: dict(key=np.uint64([0, 5, 7, 23, 12, 3]), table=r.f32(8)),
       expect=lambda key, table: dict(got=table[key // 3]), python_loopy="types the quotient as a float")

values("product_then_division", """
kernel percent
  domain {[p]: 0 <= p < 4}
  arg part: int32
begin
  share[p] = 100 * part[p] // 7
  wrapped[p] = 3 * part[p] % 5
end
""", inputs=lambda r: dict(part=np.int32([1, 3, 6, 7])),
       expect=lambda part: dict(share=100 * part // 7, wrapped=3 * part % 5), python_loopy="groups to the right")

values("weak_literals", """
kernel halves
  domain {[p]: 0 <= p < 4}
  arg count: int32
  arg x: float32
begin
  middle[p] = count[p] * 0.5
  tenth[p] = x[p] * 0.1
end
""", inputs=lambda r: dict(count=np.int32([1, 3, 2**24 + 1, 2**30 + 3]), x=r.f32(4)),
       expect=lambda count, x: dict(middle=count * 0.5, tenth=x * np.float32(0.1)),
       python_loopy="types a literal by its value")

values("converted_at_the_store", """
kernel levels
  domain {[p]: 0 <= p < 4}
  arg x: float32
  arg level: int32
begin
  level[p] = x[p] * 2.5
end
""", inputs=lambda r: dict(x=np.float32([2, 4, 6, 10])),
       expect=lambda x: dict(level=np.int32(x * 2.5)), python_loopy="truncates the literal")


def diffused(heat):
    for s in range(5):
        heat[s + 1, 1:-1] = heat[s, :-2] + heat[s, 2:]
    return dict(heat=heat)


values("statement_needs_barrier_against_itself", """
kernel diffuse
  domain {[s, c]: 0 <= s < 5 and 1 <= c <= 100}
  arg heat: float32[6, 102]
begin
  heat[s + 1, c] = heat[s, c - 1] + heat[s, c + 1]
end
""", passes=["--tag-inames=tags=c:l.0"], inputs=lambda r: dict(heat=r.f32(6, 102)), expect=diffused,
       python_loopy="inserts no barrier; the values can come out right by luck")

refused("race_behind_a_division", """
kernel pairs
  domain {[p]: 0 <= p < 12}
  arg v, total: int32
begin
  total[p // 2] = total[p // 2] + v[p]
end
""", passes=["--tag-inames=tags=p:l.0"], mentions=["total", "p"], python_loopy="accepts it")

values("ilp_over_ragged_rows", """
kernel ragged
  domain {[r]: 0 <= r < 4}
  domain [count] -> {[e]: 0 <= e < count and e < 5}
  arg lengths: int32[4]
  arg w: float32[5]
begin
  for r
    <> count = lengths[r]
    total[r] = sum(e, w[e])
  end
end
""", passes=["--split-iname=iname=r inner-length=2 inner-tag=ilp"],
       inputs=lambda r: dict(lengths=np.int32([1, 4, 0, 3]), w=r.f32(5)),
       expect=lambda lengths, w: dict(total=np.float32([w[:n].sum() for n in lengths])),
       python_loopy="uses an address as the loop bound")

values("condition_on_vector_lanes", """
kernel masked
  domain {[r, v]: 0 <= r < 3 and 0 <= v < 4}
  arg src: float32[3, 4]
  temp held: float32[4]
  option seq_dependencies
begin
  for r, v
    held[v] = src[r, v]
    if v >= 2
      held[v] = -held[v]
    end
    dst[r, v] = held[v]
  end
end
""", passes=["--tag-array-axes=ary-names=held dim-tags=vec", "--tag-inames=tags=v:vec"],
       inputs=lambda r: dict(src=r.f32(3, 4)), expect=lambda src: dict(dst=src * np.float32([1, 1, -1, -1])),
       python_loopy="emits code that does not compile")

values("reduction_in_condition", """
kernel choose
  domain {[a]: 0 <= a < 5}
  domain {[b]: 0 <= b < 7}
  arg u, v: int32
begin
  res[0] = max(b, v[b]) if sum(a, u[a]) > 0 else -4
end
""", inputs=lambda r: dict(u=r.i32(1, 9, 5), v=r.i32(0, 99, 7)), expect=lambda u, v: dict(res=np.int32([v.max()])))

values("inferred_dependency_gives_way", """
kernel fold_front
  domain {[e]: 1 <= e < 7}
  arg buf: float32[7]
begin
  <> t = sum(e, buf[e]) {id=gather}
  buf[0] = t {dep=gather}
end
""", inputs=lambda r: dict(buf=r.f32(7)), expect=lambda buf: dict(buf=np.float32([buf[1:].sum(), *buf[1:]])),
       python_loopy="finds a cycle of its own making")

values("reduction_across_groups", """
kernel grand_total
  domain {[p]: 0 <= p < n}
  assume n >= 1
  arg x: float32
begin
  total[0] = sum(p, x[p])
end
""", passes=["--split-iname=iname=p inner-length=64 outer-tag=g.0 inner-tag=l.0"],
       inputs=lambda r: dict(x=r.f32(1000)), expect=lambda x: dict(total=np.float32([x.sum()])),
       python_loopy="reduces over local axes only")

refused("fusion_against_the_data_flow", """
kernel squares
  domain {[p]: 0 <= p < 6}
  arg mid: int32[6]
begin
  mid[p] = p * p
end

kernel mirror
  domain {[p]: 0 <= p < 6}
  arg mid: int32[6]
begin
  res[p] = mid[5 - p]
end
""", passes=["--fuse-kernels=kernels=squares,mirror data-flow=mid:0:1"], mentions=["mid", "p"],
        python_loopy="accepts it and computes wrong values")

values("mixed_signedness", """
kernel mixed
  domain {[p]: 0 <= p < 3}
  arg a: uint32
  arg b: int32
begin
  total[p] = a[p] + b[p]
  below[p] = 1 if b[p] < a[p] else 0
end
""", inputs=lambda r: dict(a=np.uint32([1, 2, 3]), b=np.int32([-5, 1, -1])),
       expect=lambda a, b: dict(total=a + b, below=np.int32(b < a)), python_loopy="computes in 32 unsigned bits")

values("prefetch_stays_inside_the_array", """
kernel differences
  domain {[p]: 0 <= p < 12}
  arg x: float32[12]
begin
  y[p] = x[p] - x[p - 1] if p >= 1 else 0
end
""", passes=["--split-iname=iname=p inner-length=4",
             "--add-prefetch=var-name=x sweep-inames=p_inner fetch-outer-inames=p_outer fetch-bounding-box"],
       creates=["x_fetch"], inputs=lambda r: dict(x=r.f32(12)),
       expect=lambda x: dict(y=np.float32([0, *np.diff(x)])), python_loopy="refuses its own fetch of x[-1]")

values("names_that_c_reserves", """
kernel step
  domain {[int]: 0 <= int < 5}
  arg new, register: float32
begin
  double[int] = new[int] + register[int]
end
""", inputs=lambda r: dict(new=r.f32(5), register=r.f32(5)),
       expect=lambda new, register: dict(double=new + register), python_loopy="emits code that does not compile")

stats("count_under_affine_condition", """
kernel guarded
  domain {[p]: 0 <= p < 10}
  arg x, y: float64[10]
begin
  for p
    if p < 3
      y[p] = x[p] + 1
    end
  end
end
""", counts=[("ops", dict(dtype="float64", name="add"), 3), ("memory", dict(variable="y", direction="store"), 3)],
      python_loopy="ignores the condition")
