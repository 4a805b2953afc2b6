"""Passes that reshape loops and instructions. New names, counts or a later pass show that each did its job."""

import numpy as np
from case import refused, values

# Updates in place, so that an iteration that runs twice is as wrong as one that is skipped.
BLEND = """
kernel blend
  domain {[i]: 0 <= i < n}
  arg x, y: float32
begin
  <> step = x[i] - y[i]  {id=read, dep=*}
  y[i] = y[i] + step / 4  {dep=read}
end
"""


def blend(name, n, passes, **more):
    values(name, BLEND, passes=passes, **more,
           inputs=lambda r: dict(x=r.f32(n), y=r.f32(n)), expect=lambda x, y: dict(y=y + (x - y) / 4))


# Splitting

SLABS = "--split-iname=iname=i inner-length=6 inner-tag=unr slabs=1,1"
blend("split_with_slabs", 41, [SLABS, "--prioritize-loops=loop-priority=i_outer,i_inner"],
      creates=["i_outer", "i_inner"])
blend("split_with_slabs_and_the_inner_loop_outside", 41, [SLABS, "--prioritize-loops=loop-priority=i_inner,i_outer"],
      creates=["i_outer", "i_inner"], python_loopy="the bulk and the last slab overlap, so an iteration runs twice")
blend("split_first_slab_is_also_the_last", 5, [SLABS], creates=["i_outer", "i_inner"])
blend("split_twice_with_names", 333,
      ["--split-iname=iname=i inner-length=96 outer-iname=block inner-iname=rest outer-tag=g.0 slabs=0,1",
       "--split-iname=iname=rest inner-length=32 inner-iname=lane inner-tag=l.0"],
      creates=["block", "rest_outer", "lane"], params=dict(n=384),
      counts=[("memory", dict(variable="x", lid_strides={0: 1}, gid_strides={0: 96}), 384)])

# The second split finds i only if the first left it to the other instruction.
values("split_within_one_instruction", """
kernel bounds
  domain {[i]: 0 <= i < n}
  arg x: int32
begin
  below[i] = x[i] - i  {id=lower}
  above[i] = x[i] + 2 * i  {id=upper}
end
""", passes=["--split-iname=iname=i inner-length=4 inner-tag=unr within=id:upper",
             "--split-iname=iname=i inner-length=7 outer-iname=week inner-iname=day"],
       creates=["i_outer", "i_inner", "week", "day"],
       inputs=lambda r: dict(x=r.i32(-50, 50, 23)),
       expect=lambda x: dict(below=x - np.arange(23, dtype=np.int32), above=x + 2 * np.arange(23, dtype=np.int32)))

values("split_nonzero_lower_bound", """
kernel interior
  domain {[i]: 21 <= i < n - 3}
  assume n >= 25
  arg x, y: int32[n]
begin
  y[i] = y[i] + x[i - 21] * x[i + 3]
end
""", passes=["--split-iname=iname=i inner-length=16 outer-tag=g.0 inner-tag=l.0"], creates=["i_outer", "i_inner"],
       inputs=lambda r: dict(x=r.i32(1, 9, 90), y=r.i32(0, 99, 90)),
       expect=lambda x, y: dict(y=y + np.pad(x[:-24] * x[24:], (21, 3))))

values("split_triangular", """
kernel rank_one_update
  domain {[i, j]: 0 <= j <= i < n}
  arg v: float32[n]
  arg s: float32[n, n]
begin
  s[i, j] = s[i, j] + v[i] * v[j]
end
""", passes=["--split-iname=iname=i inner-length=5 outer-tag=g.0",
             "--split-iname=iname=j inner-length=8 inner-tag=l.0"],
       creates=["i_outer", "i_inner", "j_outer", "j_inner"],
       inputs=lambda r: dict(v=r.f32(27), s=r.f32(27, 27)),
       expect=lambda v, s: dict(s=s + np.tril(np.outer(v, v))))

# No block size divides the one above it, and none divides the matrices.
values("split_two_level_blocking", """
kernel accumulate_product
  domain {[i, j, k]: 0 <= i < n and 0 <= j < l and 0 <= k < m}
  arg a, b, c: int32
begin
  c[i, j] = c[i, j] + a[i, k] * b[k, j]
end
""", passes=["--split-iname=iname=i inner-length=14 outer-iname=i2",
             "--split-iname=iname=j inner-length=10 outer-iname=j2",
             "--split-iname=iname=k inner-length=9 outer-iname=k2",
             "--split-iname=iname=i_inner inner-length=4 outer-iname=i1 inner-iname=i0",
             "--split-iname=iname=j_inner inner-length=3 outer-iname=j1 inner-iname=j0",
             "--prioritize-loops=loop-priority=j2,k2,i2,j1,i1,k_inner,i0,j0"],
       creates=["i2", "i1", "i0", "j2", "j1", "j0", "k2", "k_inner"],
       inputs=lambda r: dict(a=r.i32(-9, 9, 33, 20), b=r.i32(-9, 9, 20, 26), c=r.i32(-9, 9, 33, 26)),
       expect=lambda a, b, c: dict(c=c + a @ b))

values("chunk_unevenly", """
kernel add_position
  domain {[i]: 0 <= i < n}
  arg y: int32
begin
  y[i] = y[i] + i + 1
end
""", passes=["--chunk-iname=iname=i num-chunks=5 outer-tag=g.0"], creates=["i_outer", "i_inner"],
       inputs=lambda r: dict(y=r.i32(0, 99, 47)), expect=lambda y: dict(y=y + np.arange(1, 48, dtype=np.int32)))

values("join_then_split", """
kernel shade
  domain {[pixel, channel]: 0 <= pixel < 35 and 0 <= channel < 3}
  arg colour, light: float32
begin
  lit[pixel, channel] = colour[pixel, channel] * light[channel] + colour[pixel, 0]
end
""", passes=["--join-inames=inames=pixel,channel new-iname=flat",
             "--split-iname=iname=flat inner-length=32 outer-tag=g.0 inner-tag=l.0"],
       creates=["flat_outer", "flat_inner"],
       inputs=lambda r: dict(colour=r.f32(35, 3), light=r.f32(3)),
       expect=lambda colour, light: dict(lit=colour * light + colour[:, :1]))

# Tags

for tag in ("unr", "ilp", "ilp.seq", "vec"):
    blend(f"tag_{tag.replace('.', '_')}_with_remainder", 301,
          ["--split-iname=iname=i inner-length=4 inner-iname=slot",
           "--split-iname=iname=i_outer inner-length=32 outer-iname=group inner-iname=lane",
           f"--tag-inames=tags=group:g.0,lane:l.0,slot:{tag}"],
          creates=["slot"], params=dict(n=256),
          counts=[("memory", dict(variable="x", lid_strides={0: 4}, gid_strides={0: 128}), 256)])

values("tag_three_axis_grid", """
kernel separable
  domain {[i, j, k]: 0 <= i < ni and 0 <= j < nj and 0 <= k < nk}
  arg p, q, s: int32
begin
  box[i, j, k] = 10000 * p[i] + 100 * q[j] + s[k]
end
""", passes=["--split-iname=iname=i inner-length=2", "--split-iname=iname=j inner-length=4",
             "--split-iname=iname=k inner-length=8",
             "--tag-inames=tags=i_outer:g.0,j_outer:g.2,k_outer:g.1,i_inner:l.2,j_inner:l.1,k_inner:l.0"],
       inputs=lambda r: dict(p=r.i32(0, 99, 5), q=r.i32(0, 99, 11), s=r.i32(0, 99, 19)),
       expect=lambda p, q, s: dict(box=10000 * p[:, None, None] + 100 * q[:, None] + s),
       params=dict(ni=6, nj=12, nk=40),
       counts=[("memory", dict(variable="box", lid_strides={0: 1, 1: 40, 2: 480},
                               gid_strides={0: 960, 1: 8, 2: 160}), 6 * 12 * 40)])

# The unit-stride iname must get axis 0, although it comes second.
values("tag_local_axes_automatically", """
kernel two_passes
  domain {[g, i, j, p, q]: 0 <= g < n and 0 <= i, p < 6 and 0 <= j, q < 16}
  arg a: float32
begin
  twice[g, i, j] = 2 * a[g, i, j]
  squared[g, p, q] = a[g, p, q] * a[g, p, q]
end
""", passes=["--tag-inames=tags=g:g.0,i:l.1,j:l.0,p:l.auto,q:l.auto"],
       inputs=lambda r: dict(a=r.f32(3, 6, 16)), expect=lambda a: dict(twice=2 * a, squared=a * a),
       params=dict(n=3), counts=[("memory", dict(variable="squared", lid_strides={0: 1, 1: 16}), 3 * 6 * 16)],
       python_loopy="tag_inames leaves l.auto unassigned, which code generation then refuses")

blend("untag_then_tag_otherwise", 75,
      ["--split-iname=iname=i inner-length=8 outer-tag=g.0 inner-tag=unr", "--untag-inames=iname=i_inner",
       "--tag-inames=tags=i_inner:l.0"],
      params=dict(n=64), counts=[("memory", dict(variable="x", lid_strides={0: 1}, gid_strides={0: 8}), 64)])

# Loop order, distribution and fusion

# The digest depends on the order in which the cells are visited.
DIGEST = """
kernel digest
  domain {[i, j]: 0 <= i < n and 0 <= j < m}
  arg cells: int32[n, m]
  arg state: int32[1]
begin
  state[0] = (31 * state[0] + cells[i, j]) % 10007
end
"""

refused("prioritize_both_ways", DIGEST, mentions=["i", "j"],
        passes=["--prioritize-loops=loop-priority=i,j", "--prioritize-loops=loop-priority=j,i"])

values("duplicate_to_tile_each_instruction_its_way", """
kernel scale_and_flip
  domain {[i, j]: 0 <= i < 12 and 0 <= j < 8}
  arg a: float32
begin
  scaled[i, j] = 3 * a[i, j]
  flipped[j, i] = a[i, j]
end
""", passes=["--duplicate-inames=inames=i,j within=writes:flipped new-inames=col,row",
             "--tag-inames=tags=i:g.0,j:l.0,row:g.0,col:l.0"],
       creates=["row", "col"],
       inputs=lambda r: dict(a=r.f32(12, 8)), expect=lambda a: dict(scaled=3 * a, flipped=a.T),
       counts=[("memory", dict(variable="scaled", lid_strides={0: 1}, gid_strides={0: 8}), 96),
               ("memory", dict(variable="flipped", lid_strides={0: 1}, gid_strides={0: 12}), 96)])

values("rename_onto_existing_fuses_loops", """
kernel kick_and_drift
  domain {[i]: 0 <= i < n}
  domain {[j]: 0 <= j < n}
  arg force, speed, place: float32
begin
  speed[i] = speed[i] + force[i] / 8  {id=kick}
  place[j] = place[j] + speed[j] / 2  {dep=kick}
end
""", passes=["--rename-iname=old-iname=j new-iname=i existing-ok",
             "--rename-iname=old-iname=i new-iname=body",
             "--split-iname=iname=body inner-length=32 outer-tag=g.0 inner-tag=l.0"],
       creates=["body_outer"],
       inputs=lambda r: dict(force=r.f32(77), speed=r.f32(77), place=r.f32(77)),
       expect=lambda force, speed, place: dict(speed=speed + force / 8, place=place + (speed + force / 8) / 2),
       params=dict(n=96), counts=[("memory", dict(variable="place", direction="store", lid_strides={0: 1}), 96)])


def diffuse(u):
    for t in range(len(u) - 1):
        u[t + 1, 1:-1] = (u[t, :-2] + 2 * u[t, 1:-1] + u[t, 2:]) / 4
    return dict(u=u)


# Only the skew makes it legal to finish one tile of space, for all time, before the next.
values("map_domain_skews_a_stencil", """
kernel diffuse
  domain [steps, n] -> {[t, x]: 0 <= t < steps and 1 <= x < n - 1}
  arg u: float32[steps + 1, n]
begin
  for t
    for x
      u[t + 1, x] = (u[t, x - 1] + 2 * u[t, x] + u[t, x + 1]) / 4
    end
  end
end
""", passes=["--map-domain=transform-map='[steps, n] -> {[t, x] -> [time, wave]: time = t and wave = x + t}'",
             "--split-iname=iname=wave inner-length=6",
             "--prioritize-loops=loop-priority=wave_outer,time,wave_inner"],
       creates=["time", "wave_outer", "wave_inner"], inputs=lambda r: dict(u=r.f32(10, 29)), expect=diffuse)

# Without its own copy of `total` for each j, the loop over j could not be distributed.
values("privatize_then_distribute", """
kernel column_norms
  domain {[i, j]: 0 <= i < n and 0 <= j < 5}
  assume n >= 1
  arg a: float32
begin
  for j
    <float32> total = 0  {id=clear}
    for i
      total = total + a[i, j] * a[i, j]  {id=add, dep=clear}
    end
    norm[j] = sqrt(total)  {id=finish, dep=add}
  end
end
""", passes=["--privatize-temporaries-with-inames=privatizing-inames=j only-var-names=total",
             "--duplicate-inames=inames=j within=id:clear new-inames=j_clear",
             "--duplicate-inames=inames=j within=id:finish new-inames=j_finish",
             "--prioritize-loops=loop-priority=i,j"],
       creates=["j_clear", "j_finish"],
       inputs=lambda r: dict(a=r.f32(13, 5)), expect=lambda a: dict(norm=np.sqrt((a * a).sum(0))))

# Parameters

# Neither `width` nor `shift` is given, to the run or to the statistics.
values("fix_parameters_then_tag", """
kernel shifted_rows
  domain {[i, j]: 0 <= i < n and 0 <= j < width}
  arg a: int32[n, width]
  arg shift: int32
begin
  b[i, j] = a[i, j] + shift * j
end
""", passes=["--fix-parameters=values=width:11,shift:-3", "--tag-inames=tags=i:g.0,j:l.0"],
       inputs=lambda r: dict(a=r.i32(0, 99, 6, 11)), expect=lambda a: dict(b=a - 3 * np.arange(11, dtype=np.int32)),
       params=dict(n=6), counts=[("memory", dict(variable="b", gid_strides={0: 11}), 66)])

blend("assume_bounds_a_loop_for_unrolling", 5, ["--assume=assumptions='1 <= n <= 7'", "--tag-inames=tags=i:unr"])
refused("assume_is_checked_at_run_time", BLEND, passes=["--assume=assumptions='n >= 16'"], mentions=["n"],
        inputs=lambda r: dict(x=r.f32(15), y=r.f32(15)), python_loopy="does not check assumptions")

values("to_batched_on_grid", """
kernel horner
  domain {[i]: 0 <= i < n}
  arg x, bias: float32
  arg coefficients: float32[3]
  temp inner: float32 {space=private}
begin
  for i
    inner = coefficients[2] * x[i] + coefficients[1]
    y[i] = inner * x[i] + coefficients[0] + bias
  end
end
""", passes=["--to-batched=nbatches=curves batch-varying-args=coefficients,y",
             "--split-iname=iname=i inner-length=16 outer-tag=g.1 inner-tag=l.0", "--tag-inames=tags=ibatch:g.0"],
       creates=["ibatch", "curves"],
       inputs=lambda r: dict(x=r.f32(21), coefficients=r.f32(7, 3), bias=0.25),
       expect=lambda x, coefficients, bias: dict(y=np.array([np.polyval(c[::-1], x) + bias for c in coefficients])))

# Instructions

ROW_WEIGHTS = """
kernel row_weights
  domain {[i, j]: 0 <= i < n and 0 <= j < m}
  assume n, m >= 1
  arg mass, a: float32
begin
  <> weight = sqrt(mass[i])  {id=weigh}
  b[i, j] = weight * a[i, j]
end
"""


def row_weights(name, passes):
    values(name, ROW_WEIGHTS, passes=passes,
           inputs=lambda r: dict(mass=r.f32(7), a=r.f32(7, 5)),
           expect=lambda mass, a: dict(b=np.sqrt(mass)[:, None] * a),
           params=dict(n=7, m=5), redundant=False, counts=[("ops", dict(name="func:sqrt"), 7 * 5)])


row_weights("add_inames_to_one_instruction", ["--add-inames-to-insn=inames=j insn-match=id:weigh"])
row_weights("add_inames_for_an_unused_axis", ["--tag-inames=tags=i:g.0,j:g.1", "--add-inames-for-unused-hw-axes"])

STAGES = """
kernel stages
  domain {[i]: 0 <= i < n}
  arg x: int32
  arg y: int32 {output}
  option seq_dependencies
begin
  for i
    y[i] = x[i]  {id=start}
    y[i] = 2 * y[i]  {id=edit_double}
    y[i] = y[i] + 100  {id=edit_raise, tags=keep}
    y[i] = y[i] + x[i] * x[i]  {id=edit_square}
    y[i] = 3 * y[i]  {id=triple}
    y[i] = y[i] - 7  {id=lower}
  end
end
"""

values("remove_instructions_keeps_the_order_of_the_rest", STAGES,
       passes=["--remove-instructions=insn-ids=edit_raise,edit_square"],
       inputs=lambda r: dict(x=r.i32(1, 30, 11)), expect=lambda x: dict(y=6 * x - 7))

values("tag_instructions_by_match", STAGES,
       passes=["--tag-instructions=new-tag=doomed within='(id:edit_* and not tag:keep) or id:lower'",
               "--remove-instructions=insn-ids='tag:doomed and not reads:x'"],
       creates=["doomed"],
       inputs=lambda r: dict(x=r.i32(1, 30, 11)), expect=lambda x: dict(y=3 * (x + 100 + x * x)))

# As written the two have no order. The pass gives them the opposite of the order on the page.
values("add_dependency_orders_two_writers", """
kernel two_edits
  domain {[i]: 0 <= i < n}
  arg y: int32
begin
  y[i] = 5 * y[i]  {id=scale}
  y[i] = y[i] + i  {id=shift}
end
""", passes=["--add-dependency=insn-match=id:scale depends-on=id:shift"],
       inputs=lambda r: dict(y=r.i32(1, 30, 13)), expect=lambda y: dict(y=5 * (y + np.arange(13, dtype=np.int32))))
