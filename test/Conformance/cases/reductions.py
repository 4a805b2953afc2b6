"""Reductions: every operation, in sequence, across a group and in two launches."""

import numpy as np
from case import values


def on_grid(iname, length):
    return f"--split-iname=iname={iname} inner-length={length} outer-tag=g.0 inner-tag=l.0"


values("reduce_sum_and_product", """
kernel gears
  domain {[train, a, b]: 0 <= train < n and 0 <= a, b < m}
  arg teeth: int32[n, m]
  arg ratio: float32[n, m]
begin
  total[train] = 7 - 2 * sum(a, teeth[train, a])
  overall[train] = product(b, ratio[train, b])
end
""", passes=[on_grid("train", 8)], inputs=lambda r: dict(teeth=r.i32(-50, 50, 21, 6), ratio=r.f32(21, 6)),
       expect=lambda teeth, ratio: dict(total=7 - 2 * teeth.sum(1, dtype=np.int32), overall=ratio.prod(1)))

# All values have the sign for which starting from zero gives the wrong answer.
values("reduce_min_and_max", """
kernel extremes
  domain {[row, a, b, c, d]: 0 <= row < n and 0 <= a, b, c, d < 13}
  arg x: float32[n, 13]
  arg k: int32[n, 13]
begin
  least[row] = min(a, x[row, a])
  greatest[row] = max(b, -x[row, b])
  least_int[row] = reduce(min, [c], k[row, c])
  greatest_int[row] = reduce(max, [d], -k[row, d])
end
""", inputs=lambda r: dict(x=r.f32(5, 13), k=r.i32(2**30, 2**31 - 1, 5, 13)),
       expect=lambda x, k: dict(least=x.min(1), greatest=-x.min(1), least_int=k.min(1), greatest_int=-k.min(1)))

values("reduce_argmin_and_argmax", """
kernel nearest
  domain {[probe, a, b]: 0 <= probe < n and 0 <= a, b < m}
  arg spot: float32[n]
  arg station: float32[m]
begin
  gap(p, s) := abs(spot[p] - station[s])
  near[probe], near_at[probe] = argmin(a, gap(probe, a), a)
  far[probe], far_at[probe] = argmax(b, gap(probe, b), 100 + b)
end
""", passes=[on_grid("probe", 16)], inputs=lambda r: dict(spot=r.f32(27), station=r.f32(11)),
       expect=lambda spot, station: dict(
           near=(gap := abs(spot[:, None] - station)).min(1), near_at=np.int32(gap.argmin(1)),
           far=gap.max(1), far_at=np.int32(100 + gap.argmax(1))))

values("reduce_argmin_and_argmax_keep_the_first_tie", """
kernel ties
  domain {[row, a, b]: 0 <= row < n and 0 <= a, b < 14}
  arg votes: int32[n, 14]
begin
  fewest[row], loser[row] = argmin(a, votes[row, a], a)
  most[row], winner[row] = argmax(b, votes[row, b], b)
end
""", inputs=lambda r: dict(votes=r.i32(0, 3, 9, 14)),
       expect=lambda votes: dict(fewest=votes.min(1), loser=np.int32(votes.argmin(1)),
                                 most=votes.max(1), winner=np.int32(votes.argmax(1))),
       python_loopy="keeps the last of equal values")

values("reduce_any_and_all", """
kernel grades
  domain {[pupil, a, b]: 0 <= pupil < n and 0 <= a, b < 3}
  arg mark: int32[n, 3]
  arg excelled, passed: int32[n]
begin
  excelled[pupil] = any(a, mark[pupil, a] >= 8)
  passed[pupil] = all(b, mark[pupil, b] >= 2)
end
""", inputs=lambda r: dict(mark=r.i32(0, 10, 31, 3)),
       expect=lambda mark: dict(excelled=np.int32((mark >= 8).any(1)), passed=np.int32((mark >= 2).all(1))))

values("reduce_nested_of_different_kinds", """
kernel minimax
  domain {[mine, yours, turn]: 0 <= mine < n and 0 <= yours < m and 0 <= turn < 3}
  arg payoff: int32[n, m, 3]
begin
  worth = max(mine, mine + min(yours, sum(turn, payoff[mine, yours, turn]) - yours))
end
""", inputs=lambda r: dict(payoff=r.i32(-40, 40, 7, 5, 3)),
       expect=lambda payoff: dict(worth=np.int32((np.arange(7) + (payoff.sum(2) - np.arange(5)).min(1)).max())))

values("reduce_several_inames_over_a_triangle", """
kernel inversions
  domain {[deck]: 0 <= deck < n}
  domain {[a, b]: 0 <= a < b < m}
  arg card: int32[n, m]
begin
  disorder[deck] = reduce(sum, [a, b], 1 if card[deck, a] > card[deck, b] else 0)
end
""", passes=["--tag-inames=tags=deck:g.0"], inputs=lambda r: dict(card=r.i32(0, 50, 5, 13)),
       expect=lambda card: dict(disorder=np.int32([np.triu(row[:, None] > row).sum() for row in card])))

values("reduce_empty_range_gives_the_neutral_element", """
kernel nothing
  domain {[i]: 0 <= i < n}
  domain {[a, b]: 0 <= a, b < m}
  arg x: int32[n]
begin
  added[i] = x[i] + sum(a, x[i] + a)
  multiplied[i] = x[i] * product(b, x[i] + b)
end
""", inputs=lambda r: dict(x=r.i32(2, 9, 5), m=0), expect=lambda x, m: dict(added=x, multiplied=x))

values("reduce_prefix_and_suffix_sums", """
kernel running
  domain {[i]: 0 <= i < n}
  domain [i] -> {[upto]: 0 <= upto <= i}
  domain [i, n] -> {[after]: i < after < n}
  arg x: int32[n]
begin
  inclusive[i] = sum(upto, x[upto])
  remaining[i] = sum(after, x[after])
end
""", passes=[on_grid("i", 16)], inputs=lambda r: dict(x=r.i32(-20, 20, 43)),
       expect=lambda x: dict(inclusive=np.int32(x.cumsum()), remaining=np.int32(x.sum() - x.cumsum())))

values("reduce_across_a_group", """
kernel norms
  domain {[row, k]: 0 <= row < n and 0 <= k < 32}
  arg x: float32[n, 32]
begin
  length[row] = sqrt(sum(k, x[row, k] * x[row, k]))
end
""", passes=["--tag-inames=tags=row:g.0,k:l.0"], inputs=lambda r: dict(x=r.f32(7, 32)),
       expect=lambda x: dict(length=np.sqrt((x * x).sum(1))))

values("reduce_across_a_group_of_37", """
kernel peak
  domain {[row, k]: 0 <= row < n and 0 <= k < 37}
  arg x: float32[n, 37]
begin
  height[row], place[row] = argmax(k, x[row, k], k)
end
""", passes=["--tag-inames=tags=row:g.0,k:l.0"], inputs=lambda r: dict(x=r.f32(37, 37) - 5 + np.eye(37, dtype="f4")),
       expect=lambda x: dict(height=x.max(1), place=np.int32(x.argmax(1))))

values("reduce_long_rows_across_a_group", """
kernel checksums
  domain {[row, k]: 0 <= row < n and 0 <= k < m}
  assume m >= 1
  arg x: int32[n, m]
begin
  check[row] = sum(k, (k + 1) * x[row, k])
end
""", passes=["--split-iname=iname=k inner-length=24 inner-tag=l.0", "--split-reduction-outward=inames=k_inner",
             "--tag-inames=tags=row:g.0"],
       inputs=lambda r: dict(x=r.i32(-9, 9, 5, 101)), expect=lambda x: dict(check=np.int32(x @ np.arange(1, 102))))

values("reduce_in_two_launches_by_precompute", """
kernel mismatch
  domain {[row]: 0 <= row < n}
  domain {[k]: 0 <= k < 45}
  assume n >= 1
  arg x, y: int32[n, 45]
begin
  partial(p) := sum(k, (x[p, k] - y[p, k])**2)
  distance = sum(row, partial(row))
end
""", passes=["--split-iname=iname=k inner-length=16 inner-tag=l.0", "--split-reduction-inward=inames=k_outer",
             "--precompute=subst-use=partial sweep-inames=row precompute-inames=block temporary-name=partials"
             " temporary-address-space=global default-tag=g.0"],
       creates=["partials", "block"], inputs=lambda r: dict(x=r.i32(0, 99, 13, 45), y=r.i32(0, 99, 13, 45)),
       expect=lambda x, y: dict(distance=((x - y)**2).sum(dtype=np.int32)))

values("reduce_in_two_launches_by_barrier", """
kernel heaviest
  domain {[block, lane]: 0 <= block < 9 and 0 <= lane < 20}
  domain {[b]: 0 <= b < 9}
  arg weight: float32[9, 20]
  temp best: float32[9] {space=global}
begin
  best[block] = max(lane, weight[block, lane])  {id=stage}
  ... gbarrier  {id=gather, dep=stage}
  record = max(b, best[b])  {dep=gather}
end
""", passes=["--tag-inames=tags=block:g.0,lane:l.0"], inputs=lambda r: dict(weight=-r.f32(9, 20)),
       expect=lambda weight: dict(record=weight.max()))

values("reduce_unrolled_inside_ilp", """
kernel blend
  domain {[i, k]: 0 <= i < n and 0 <= k < m}
  assume m >= 1
  arg layer: float32[m, n]
  arg opacity: float32[m]
begin
  colour[i] = sum(k, opacity[k] * layer[k, i])
end
""", passes=["--split-iname=iname=i inner-length=24 outer-tag=g.0",
             "--split-iname=iname=i_inner inner-length=8 outer-tag=ilp inner-tag=l.0",
             "--split-iname=iname=k inner-length=4 inner-tag=unr"],
       inputs=lambda r: dict(layer=r.f32(11, 59), opacity=r.f32(11)),
       expect=lambda layer, opacity: dict(colour=opacity @ layer))

values("reduce_under_and_inside_conditions", """
kernel audit
  domain {[i, a, b]: 0 <= i < n and 0 <= a, b < 4}
  arg amount: int32[n]
  arg ahead, flagged: int32[n]
begin
  for i
    if i + 4 <= n
      ahead[i] = sum(a, amount[i + a])
    end
    flagged[i] = 1 if sum(b, b * amount[i]) > 20 else -i
  end
end
""", passes=[on_grid("i", 8)],
       inputs=lambda r: dict(amount=r.i32(0, 9, 22), ahead=r.i32(-9, 0, 22)),
       expect=lambda amount, ahead: dict(
           ahead=np.int32([amount[i:i + 4].sum() if i + 4 <= 22 else ahead[i] for i in range(22)]),
           flagged=np.int32(np.where(6 * amount > 20, 1, -np.arange(22)))))

values("reduce_complex", """
kernel overlap
  domain {[a, b]: 0 <= a, b < n}
  arg bra, ket: complex128[n]
  arg factor: complex64[n]
begin
  amplitude = sum(a, conj(bra[a]) * ket[a])
  gain = product(b, factor[b])
end
""", inputs=lambda r: dict(bra=r.c128(11), ket=r.c128(11), factor=np.complex64(r.c128(11))),
       expect=lambda bra, ket, factor: dict(amplitude=np.vdot(bra, ket), gain=factor.prod()))

values("reduce_simultaneously", """
kernel moments
  domain {[i, k]: 0 <= i < n and 0 <= k < m}
  arg sample: int32[n, m]
begin
  for i
    <> first = simul_reduce(sum, k, sample[i, k])
    <> second = simul_reduce(sum, k, sample[i, k] * sample[i, k])
    spread[i] = m * second - first * first
    top[i] = simul_reduce(max, k, sample[i, k])
  end
end
""", inputs=lambda r: dict(sample=r.i32(-30, 30, 6, 17)),
       expect=lambda sample: dict(spread=np.int32(17 * (sample**2).sum(1) - sample.sum(1)**2), top=sample.max(1)))
