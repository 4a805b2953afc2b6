"""Barriers, launches, temporaries that outlive a launch, and atomics."""

import numpy as np
from case import values

GROUPS = "--tag-inames=tags=g:g.0,i:l.0"
ON_GRID = "--split-iname=iname=i inner-length=32 outer-tag=g.0 inner-tag=l.0"


def sync(**counts):
    return [("sync", dict(kind=kind), count) for kind, count in counts.items()]


# Local barriers

values("barrier_between_write_and_read", """
kernel spin
  domain {[g, i]: 0 <= g < n and 0 <= i < 100}
  arg x: int32
  temp ring: int32[100] {space=local}
begin
  ring[i] = x[g, i]
  y[g, i] = ring[(i + 37) % 100]
end
""", passes=[GROUPS], inputs=lambda r: dict(x=r.i32(0, 9999, 3, 100)), expect=lambda x: dict(y=np.roll(x, -37, 1)),
       params=dict(n=3), counts=sync(barrier_local=1, kernel_launch=1))

# The second barrier of each round keeps the next round from overwriting what is still being read.
values("barrier_before_overwriting_in_a_loop", """
kernel mirror_frames
  domain {[g, i, frame]: 0 <= g < n and 0 <= i < 72 and 0 <= frame < frames}
  assume frames >= 1
  arg x: int32
  temp stage: int32[72] {space=local}
begin
  for frame
    stage[i] = x[g, frame, i]
    y[g, frame, i] = stage[71 - i] - stage[0]
  end
end
""", passes=[GROUPS], inputs=lambda r: dict(x=r.i32(0, 9999, 2, 7, 72)),
       expect=lambda x: dict(y=x[..., ::-1] - x[..., :1]),
       params=dict(n=2, frames=7), counts=sync(barrier_local=2 * 7))

# In the last group 11 of 64 work-items have work, and all 64 must reach the barrier.
values("barrier_in_a_partly_full_group", """
kernel minus_parent
  domain {[g, i]: g >= 0 and 0 <= i < 64 and 64 * g + i < n}
  arg x, y: float32[n]
  temp seen: float32[64] {space=local}
begin
  seen[i] = 2 * x[64 * g + i]
  y[64 * g + i] = seen[i] - seen[i // 2]
end
""", passes=[GROUPS], inputs=lambda r: dict(x=r.f32(139)),
       expect=lambda x: dict(y=2 * (x - x[[k - k % 64 + k % 64 // 2 for k in range(139)]])),
       params=dict(n=128), counts=sync(barrier_local=1))

values("explicit_lbarrier_is_not_doubled", """
kernel swap_halves
  domain {[g, i]: 0 <= g < n and 0 <= i < 80}
  arg x: float32
  temp held: float32[80] {space=local}
begin
  for g, i
    held[i] = x[g, i]  {id=put}
    ... lbarrier  {id=wait, dep=put}
    y[g, i] = held[(i + 40) % 80]  {id=take, dep=wait}
    ... lbarrier  {dep=take}
  end
end
""", passes=[GROUPS], inputs=lambda r: dict(x=r.f32(3, 80)), expect=lambda x: dict(y=np.roll(x, 40, 1)),
       params=dict(n=3), counts=sync(barrier_local=2))

# `slot` is a permutation, so each work-item reads back only what it wrote. No compiler could know that.
values("nosync_drops_the_barrier", """
kernel own_slot
  domain {[g, i]: 0 <= g < n and 0 <= i < 40}
  arg x: float32
  arg slot: int32
  temp lockers: float32[40] {space=local}
begin
  lockers[slot[i]] = 3 * x[g, i]  {id=put}
  y[g, i] = lockers[slot[i]] + 1  {dep=put, nosync=put}
end
""", passes=[GROUPS], inputs=lambda r: dict(x=r.f32(3, 40), slot=r.rng.permutation(40).astype(np.int32)),
       expect=lambda x, slot: dict(y=3 * x + 1), params=dict(n=3), counts=sync(barrier_local=0))

# Global barriers

values("gbarrier_splits_into_launches", """
kernel square_then_fold
  domain {[i]: 0 <= i < n}
  domain {[j]: 0 <= j < n}
  arg x: float32[n]
  temp squares: float32[n] {space=global}
begin
  squares[i] = x[i] * x[i]  {id=square}
  ... gbarrier  {id=wait, dep=square}
  y[j] = squares[j] - squares[n - 1 - j]  {dep=wait}
end
""", passes=[ON_GRID, "--split-iname=iname=j inner-length=8 outer-tag=g.0 inner-tag=l.0"],
       inputs=lambda r: dict(x=r.f32(150)), expect=lambda x: dict(y=x * x - (x * x)[::-1]),
       params=dict(n=160), counts=sync(kernel_launch=2, barrier_global=1, barrier_local=0))


def automaton(cells, steps):
    for t in range(steps):
        cells = (np.roll(cells, 1) + 2 * cells + 3 * np.roll(cells, -1) + t) % 17
    return dict(cells=cells)


values("gbarrier_in_a_time_loop", """
kernel automaton
  domain {[t]: 0 <= t < steps}
  domain {[i]: 0 <= i < 90}
  arg cells: int32[90]
  temp next: int32[90] {space=global}
  option seq_dependencies
begin
  for t
    next[i] = (cells[(i + 89) % 90] + 2 * cells[i] + 3 * cells[(i + 1) % 90] + t) % 17
    ... gbarrier
    cells[i] = next[i]
    ... gbarrier
  end
end
""", passes=[ON_GRID], inputs=lambda r: dict(cells=r.i32(0, 17, 90), steps=6), expect=automaton,
       params=dict(steps=6), counts=sync(kernel_launch=2 * 6, barrier_global=2 * 6))

values("add_barrier_between_writer_and_reader", """
kernel symmetrize
  domain {[i, j, p, q]: 0 <= i, j, p, q < n}
  arg a: float32[n, n]
  arg halved: float32[n, n] {output}
begin
  halved[i, j] = a[i, j] / 2  {id=halve}
  s[p, q] = halved[p, q] + halved[q, p]  {id=combine}
end
""", passes=["--add-barrier=insn-before=id:halve insn-after=id:combine",
             "--split-iname=iname=j inner-length=16 outer-tag=g.0 inner-tag=l.0",
             "--split-iname=iname=q inner-length=16 outer-tag=g.0 inner-tag=l.0", "--tag-inames=tags=i:g.1,p:g.1"],
       inputs=lambda r: dict(a=r.f32(21, 21)), expect=lambda a: dict(halved=a / 2, s=(a + a.T) / 2),
       params=dict(n=32), counts=sync(kernel_launch=2))

# Saving temporaries across launches

SAVE = "--save-and-reload-temporaries"


def slot(name, saved, reloaded):
    return [("memory", dict(variable=f"{name}_save_slot", direction="store"), saved),
            ("memory", dict(variable=f"{name}_save_slot", direction="load"), reloaded)]


# `unused_later` is dead at the barrier and `weights` is constant, so only `carried` is saved.
values("save_only_the_live_private_scalar", """
kernel reverse_in_place
  domain {[i]: 0 <= i < n}
  assume n >= 1
  arg x: float32[n]
  const weights: float32[3] = [0.5, 2, 4]
  option seq_dependencies
begin
  for i
    <> unused_later = x[n - 1 - i]
    <> carried = unused_later * weights[i % 3]
    ... gbarrier
    x[i] = carried + weights[2 - i % 3]
  end
end
""", passes=[ON_GRID, SAVE], creates=["carried_save_slot"],
       inputs=lambda r: dict(x=r.f32(75)),
       expect=lambda x: dict(x=x[::-1] * np.float32([0.5, 2, 4] * 25) + np.float32([4, 2, 0.5] * 25)),
       params=dict(n=96), counts=[*slot("carried", 96, 96), *slot("unused_later", 0, 0), *slot("weights", 0, 0)])

values("save_a_private_array", """
kernel reverse_records
  domain {[g, i, p, q]: 0 <= g < 3 and 0 <= i < 10 and 0 <= p, q < 4}
  arg table: int32[3, 10, 4]
  temp record: int32[4] {space=private}
  option seq_dependencies
begin
  for g, i
    record[p] = table[2 - g, i, p]
    ... gbarrier
    table[g, i, q] = record[3 - q]
  end
end
""", passes=[GROUPS, SAVE], creates=["record_save_slot"],
       inputs=lambda r: dict(table=r.i32(0, 999, 3, 10, 4)), expect=lambda table: dict(table=table[::-1, :, ::-1]),
       counts=slot("record", 3 * 10 * 4, 3 * 10 * 4))

# One copy for each group, not for each work-item.
values("save_a_local_array", """
kernel turn_around
  domain {[g, i]: 0 <= g < 5 and 0 <= i < 24}
  arg x: float32[5, 24]
  temp row: float32[24] {space=local}
  option seq_dependencies
begin
  for g, i
    row[i] = x[4 - g, i]
    ... gbarrier
    x[g, i] = row[23 - i]
  end
end
""", passes=[GROUPS, SAVE], creates=["row_save_slot"],
       inputs=lambda r: dict(x=r.f32(5, 24)), expect=lambda x: dict(x=x[::-1, ::-1]),
       counts=slot("row", 5 * 24, 5 * 24))

# The middle launch only writes, and yet must reload first, or it would lose the rest.
values("save_across_partial_writes", """
kernel patch
  domain {[g, i, p, q]: 0 <= g < 3 and 0 <= i < 7 and 0 <= p, q < 3}
  arg x: int32[3, 7]
  temp parts: int32[3] {space=private}
  option seq_dependencies
begin
  for g, i
    parts[p] = x[g, i] + p
    <> chosen = x[g, i]
    ... gbarrier
    parts[1] = -5
    if x[g, i] % 2 == 0
      chosen = 1000
    end
    ... gbarrier
    y[g, i, q] = parts[q] + chosen
  end
end
""", passes=[GROUPS, SAVE], creates=["parts_save_slot", "chosen_save_slot"],
       inputs=lambda r: dict(x=r.i32(0, 99, 3, 7)),
       expect=lambda x: dict(y=np.stack([x, 0 * x - 5, x + 2], 2) + np.where(x % 2, x, 1000)[..., None]))

# The middle launch does not touch `early`, which is saved once and reloaded once.
values("save_across_several_barriers", """
kernel three_stages
  domain {[g, i]: 0 <= g < 4 and 0 <= i < 9}
  arg x: int32[4, 9]
  option seq_dependencies
begin
  for g, i
    <> early = x[3 - g, i]
    ... gbarrier
    x[g, i] = 10 * x[g, i]
    ... gbarrier
    y[g, i] = early + x[(g + 1) % 4, i]
  end
end
""", passes=[GROUPS, SAVE], creates=["early_save_slot"],
       inputs=lambda r: dict(x=r.i32(0, 99, 4, 9)),
       expect=lambda x: dict(x=10 * x, y=x[::-1] + np.roll(10 * x, -1, 0)),
       counts=[*slot("early", 36, 36), *sync(kernel_launch=3)])


def pass_around(token):
    total = np.zeros_like(token)
    for _t in range(4):
        token = np.roll(token, -1, 0)
        total = 2 * total + token
    return dict(token=token, checksum=total)


values("save_inside_a_loop", """
kernel pass_around
  domain {[g, i, t]: 0 <= g < 5 and 0 <= i < 6 and 0 <= t < 4}
  arg token: int32[5, 6]
  option seq_dependencies
begin
  for g, i
    <int32> total = 0
    for t
      ... gbarrier
      <> received = token[(g + 1) % 5, i]
      total = 2 * total + received
      ... gbarrier
      token[g, i] = received
    end
    ... gbarrier
    checksum[g, i] = total
  end
end
""", passes=[GROUPS, SAVE], creates=["total_save_slot", "received_save_slot"],
       inputs=lambda r: dict(token=r.i32(0, 99, 5, 6)), expect=pass_around)

# Atomics


def scatter_add(bins, where, amount):
    np.add.at(bins, where, amount)
    return dict(bins=bins)


for dtype in ("int32", "float32", "float64"):
    values(f"atomic_scatter_add_{dtype}", f"""
kernel scatter_add
  domain {{[i]: 0 <= i < n}}
  arg where: int32
  arg amount: {dtype}
  arg bins: {dtype}[7] {{atomic}}
begin
  bins[where[i]] = bins[where[i]] + amount[i]  {{atomic}}
end
""", passes=[ON_GRID], creates=["i_inner"], expect=scatter_add,
           inputs=lambda r, dtype=dtype: dict(bins=(9 * r.f64(7)).astype(dtype), where=r.i32(0, 7, 1003),
                                              amount=(9 * r.f64(1003)).astype(dtype)))

values("atomic_histogram_in_local_memory", """
kernel histogram
  domain {[g, i, b, c]: 0 <= g < n and 0 <= i < 96 and 0 <= b, c < 11}
  arg sample: int32[n, 96]
  arg counts: int32[11] {atomic}
  temp partial: int32[11] {space=local, atomic}
begin
  for g
    partial[b] = 0  {id=clear, atomic=init}
    partial[sample[g, i]] = partial[sample[g, i]] + 1  {id=count, dep=clear, atomic}
    counts[c] = counts[c] + partial[c]  {dep=count, atomic}
  end
end
""", passes=[GROUPS + ",b:l.0,c:l.0"],
       inputs=lambda r: dict(sample=r.i32(0, 11, 9, 96), counts=r.i32(0, 5, 11)),
       expect=lambda sample, counts: dict(counts=counts + np.bincount(sample.ravel(), minlength=11).astype(np.int32)),
       params=dict(n=9), counts=sync(barrier_local=2))
