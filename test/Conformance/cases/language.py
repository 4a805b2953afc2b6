"""The kernel language: domains, control flow, dependencies, operators, types and array layouts."""

import functools
import math

import numpy as np
from case import values


def on_grid(iname, length):
    return f"--split-iname=iname={iname} inner-length={length} outer-tag=g.0 inner-tag=l.0"


def patched(array, where, new):
    array[where] = new
    return array


# Domains. Where a domain leaves cells out, the output is given, to show that they keep their contents.

values("domain_triangular", """
kernel lower_outer
  domain {[row, col]: 0 <= col <= row < n}
  arg u, v: float32[n]
  arg low: float32[n, n]
begin
  low[row, col] = u[row] * v[col]
end
""", passes=["--split-iname=iname=row inner-length=4 outer-tag=g.1 inner-tag=l.1", on_grid("col", 8)],
       inputs=lambda r: dict(u=r.f32(19), v=r.f32(19), low=-r.f32(19, 19)),
       expect=lambda u, v, low: dict(low=np.where(np.tri(19, dtype=bool), np.outer(u, v), low)))

values("domain_nested_band", """
kernel band
  domain {[row]: 0 <= row < n}
  domain [row, n] -> {[col]: row - 2 <= col <= row + 1 and 0 <= col < n}
  arg full: int32[n, n]
  arg packed: int32[n, 4]
begin
  packed[row, col - row + 2] = full[row, col]
end
""", inputs=lambda r: dict(full=r.i32(1, 99, 11, 11), packed=np.full((11, 4), -1, np.int32)),
       expect=lambda full, packed: dict(packed=np.int32(
           [[full[i, j] if 0 <= j < 11 else -1 for j in range(i - 2, i + 2)] for i in range(11)])))

values("domain_strided_by_existential", """
kernel every_third
  domain {[i]: 0 <= i < n and exists q: i = 3q + 2}
  arg tally: int32[n]
begin
  tally[i] = tally[i] + 100 * i
end
""", passes=[on_grid("i", 16)], inputs=lambda r: dict(tally=r.i32(0, 50, 53)),
       expect=lambda tally: dict(tally=patched(tally, np.s_[2::3], tally[2::3] + 100 * np.arange(2, 53, 3))))

values("domain_union_runs_each_point_once", """
kernel crossroads
  domain {[y, x]: 0 <= y < 9 and 0 <= x < 11 and (3 <= y <= 4 or 6 <= x <= 8)}
  arg visits: int32[9, 11]
begin
  visits[y, x] = visits[y, x] + 1
end
""", inputs=lambda r: dict(visits=r.i32(0, 50, 9, 11)),
       expect=lambda visits: dict(visits=visits + np.int32(
           [[3 <= y <= 4 or 6 <= x <= 8 for x in range(11)] for y in range(9)])),
       python_loopy="a domain must be convex: unions do not parse")

values("domain_lower_bounds_on_hardware_axes", """
kernel shifted
  domain {[lag, t]: -3 <= lag <= 2 and 5 <= t < n}
  assume n >= 6
  arg level: int32[n]
  arg table: int32[6, n - 5]
begin
  table[lag + 3, t - 5] = level[t] * lag + t
end
""", passes=["--tag-inames=tags=lag:l.0,t:g.0"], inputs=lambda r: dict(level=r.i32(-9, 9, 18)),
       expect=lambda level: dict(table=np.int32(
           [[level[t] * lag + t for t in range(5, 18)] for lag in range(-3, 3)])))

values("domain_negative_parametric_bound", """
kernel window
  domain {[i]: -h <= i <= h}
  assume h >= 0
  arg weight: int32[2 * h + 1]
begin
  weight[i + h] = h * h - i * i + i
end
""", passes=[on_grid("i", 8)], inputs=lambda r: dict(h=13),
       expect=lambda h: dict(weight=np.int32([h * h - i * i + i for i in range(-h, h + 1)])))

values("domain_with_equality", """
kernel steep_line
  domain {[y, x]: 0 <= y < n and 0 <= x < m and y + 2x = n - 1}
  arg canvas: int32[n, m]
begin
  canvas[y, x] = -1 - x
end
""", inputs=lambda r: dict(canvas=r.i32(0, 9, 14, 5)),
       expect=lambda canvas: dict(canvas=patched(canvas, (13 - 2 * np.arange(5), np.arange(5)), -1 - np.arange(5))))

values("domain_empty_beside_a_full_one", """
kernel idle
  domain {[i]: 0 <= i < n}
  domain {[never]: 4 <= never < 2}
  domain {[late]: start <= late < n}
  assume start >= 0
  arg x, doubled, first, second: int32[n]
begin
  doubled[i] = 2 * x[i]
  first[never] = 0
  second[late] = 0
end
""", inputs=lambda r: dict(start=12, x=r.i32(1, 9, 7), first=r.i32(1, 9, 7), second=r.i32(1, 9, 7)),
       expect=lambda start, x, first, second: dict(doubled=2 * x, first=first, second=second))

values("domain_several_share_one_grid", """
kernel unrelated
  domain {[i]: 0 <= i < n}
  domain {[j]: 0 <= j < m}
  assume n, m >= 1
  arg celsius, inches: float32
begin
  fahrenheit[i] = 9 * celsius[i] / 5 + 32
  feet[j] = inches[j] / 12
end
""", passes=[on_grid("i", 16), on_grid("j", 16)], inputs=lambda r: dict(celsius=r.f32(21), inches=r.f32(70)),
       expect=lambda celsius, inches: dict(fahrenheit=9 * celsius / 5 + 32, feet=inches / 12),
       python_loopy="cannot size a grid as the larger of two unrelated extents")


def run_inputs(r):
    lengths = patched(r.i32(0, 5, 23), [0, 7], 0)
    stops = np.cumsum(lengths, dtype=np.int32)
    return dict(symbols=r.i32(1, 99, 23), lengths=lengths, stops=stops, text=np.zeros(stops[-1] + 3, np.int32))


values("domain_bounded_by_data", """
kernel expand_runs
  domain {[run]: 0 <= run < n}
  domain [length] -> {[k]: 0 <= k < length}
  arg symbols, lengths, stops: int32[n]
  arg text: int32[size]
begin
  for run
    <> length = lengths[run]
    for k
      text[stops[run] - 1 - k] = symbols[run]
    end
  end
end
""", passes=[on_grid("run", 8)], inputs=run_inputs,
       expect=lambda symbols, lengths, stops, text: dict(text=patched(text, np.s_[:-3], np.repeat(symbols, lengths))))

values("no_domain_and_arrays_without_axes", """
kernel quadratic
  arg b: float32[]
  arg c: float32
  arg roots: float32[2]
  arg gap: float32[]
begin
  <> radius = sqrt(b * b / 4 - c)
  roots[0] = -b / 2 - radius
  roots[1] = -b / 2 + radius
  gap = 2 * radius
end
""", inputs=lambda r: dict(b=np.array(-1, np.float32), c=-8.75),
       expect=lambda b, c: dict(roots=np.float32([-2.5, 3.5]), gap=np.float32(6)))

# Control flow.


def tariff(used, hour):
    if used < 10:
        return 0
    if used < 40:
        return used if hour % 2 == 0 else 2 * used
    return 100 + hour if used < 70 else -used


values("if_elif_else_nested", """
kernel tariff
  domain {[hour]: 0 <= hour < n}
  arg used, price: int32[n]
  option seq_dependencies
begin
  for hour
    if used[hour] < 10
      price[hour] = 0
    elif used[hour] < 40
      if hour % 2 == 0
        price[hour] = used[hour]
      else
        price[hour] = 2 * used[hour]
      end
    elif used[hour] < 70
      price[hour] = 100 + hour
    else
      price[hour] = -used[hour]
    end
  end
end
""", passes=[on_grid("hour", 32)], inputs=lambda r: dict(used=r.i32(0, 100, 75)),
       expect=lambda used: dict(price=np.int32([tariff(u, hour) for hour, u in enumerate(used)])))

values("conditions_guard_reads_out_of_bounds", """
kernel neighbours
  domain {[i]: 0 <= i < n}
  arg x, before, ahead, looked_up: float32[n]
  arg slot: int32[n]
begin
  for i
    if i >= 2
      before[i] = x[i - 2]
    end
    ahead[i] = x[i + 3] if i + 3 < n else -1
    <> known = slot[i] >= 0 and slot[i] < n
    looked_up[i] = x[slot[i]]  {if=known}
  end
end
""", passes=[on_grid("i", 16)],
       inputs=lambda r: dict(x=r.f32(37), before=-r.f32(37), looked_up=-r.f32(37),
                             slot=r.i32(0, 37, 37) + 400_000_000 * r.i32(-1, 2, 37)),
       expect=lambda x, before, looked_up, slot: dict(
           before=patched(before, np.s_[2:], x[:-2]), ahead=np.append(x[3:], np.float32([-1, -1, -1])),
           looked_up=np.where((slot >= 0) & (slot < 37), x[slot % 37], looked_up)))

values("conditional_expressions_min_and_max", """
kernel limiter
  domain {[i]: 0 <= i < n}
  arg x, y: float32
  arg k: int32
begin
  sign[i] = if(k[i] > 0, 1, if(k[i] < 0, -1, 0))
  pick[i] = x[i] if k[i] < -3 else y[i] if k[i] < 3 else x[i] + y[i]
  clamped[i] = maximum(0.75, minimum(x[i], 1.25))
  capped[i] = minimum(maximum(k[i], -4), i - 6)
end
""", inputs=lambda r: dict(x=r.f32(29), y=r.f32(29), k=np.arange(-7, 22, dtype=np.int32)[::-1] % 17 - 8),
       expect=lambda x, y, k: dict(sign=np.sign(k), pick=np.where(k < -3, x, np.where(k < 3, y, x + y)),
                                   clamped=x.clip(0.75, 1.25),
                                   capped=np.minimum(np.maximum(k, -4), np.arange(29, dtype=np.int32) - 6)))

values("min_and_max_as_plain_functions", """
kernel overlap
  domain {[i]: 0 <= i < n}
  arg opens, closes: int32[n]
  arg level: float32[n]
begin
  shared_hours[i] = max(0, min(closes[i], 17) - max(opens[i], 9))
  clipped[i] = min(level[i], 1.25)
end
""", passes=[on_grid("i", 8)], inputs=lambda r: dict(opens=r.i32(0, 20, 21), closes=r.i32(5, 24, 21), level=r.f32(21)),
       expect=lambda opens, closes, level: dict(shared_hours=(closes.clip(max=17) - opens.clip(min=9)).clip(min=0),
                                                clipped=level.clip(max=1.25)),
       python_loopy="reads every min and max as a reduction")

# Temporaries, tables and rules.

values("temporaries_scalar_array_and_typed", """
kernel digits
  domain {[i, d, e]: 0 <= i < n and 0 <= d, e < 3}
  arg code: int32[n, 3]
  temp offset: int32
  temp turned: int32[3]
begin
  for i
    offset = i - 5
    <> squares[d] = code[i, d] * code[i, d]
    turned[2 - e] = squares[e] + offset
    <float32> weight = turned[0] - turned[2]
    <int32> whole = weight / 4
    quarter[i] = weight / 4
    truncated[i] = whole
  end
end
""", passes=[on_grid("i", 8)], inputs=lambda r: dict(code=r.i32(0, 10, 27, 3)),
       expect=lambda code: dict(quarter=np.float32((code[:, 2]**2 - code[:, 0]**2) / 4),
                                truncated=np.int32(np.trunc((code[:, 2]**2 - code[:, 0]**2) / 4))))

values("constant_tables", """
kernel dither
  domain {[y, x]: 0 <= y < h and 0 <= x < w}
  arg shade: int32[h, w]
  const threshold: int32[2, 3] = [[0, 4, -2],
                                  [5, 1, 3]]
  const curve: float32[5] = [0, 0.125, 0.3, 0.65, 1]
begin
  ink[y, x] = curve[shade[y, x]] + threshold[y % 2, x % 3]
end
""", passes=["--tag-inames=tags=y:g.1", on_grid("x", 8)], inputs=lambda r: dict(shade=r.i32(0, 5, 7, 13)),
       expect=lambda shade: dict(ink=np.float32([0, 0.125, 0.3, 0.65, 1])[shade]
                                 + np.tile(np.float32([[0, 4, -2], [5, 1, 3]]), (4, 5))[:7, :13]))

values("substitution_rules_nested", """
kernel curvature
  domain {[i]: 0 <= i < n}
  arg height: int32[n + 2]
  arg gain: int32
begin
  level(p) := gain * height[p] + p
  slope(p) := level(p + 1) - level(p)
  minus(p, q) := p - q
  swapped(p, q) := minus(q, p)
  bias := gain + 1
  bend[i] = bias * swapped(slope(i), slope(i + 1)) - minus(i, 3 - i)
end
""", inputs=lambda r: dict(height=r.i32(-20, 20, 19), gain=3),
       expect=lambda height, gain: dict(bend=np.int32((gain + 1) * gain * np.diff(height, 2) - 2 * np.arange(17) + 3)))

# Dependencies. The instructions are written in an order in which they must not run.

values("dependencies_inferred_on_single_writers", """
kernel backwards
  domain {[i, j]: 0 <= i, j < n}
  arg x, result: int32[n]
  arg staged: int32[n] {output}
begin
  result[j] = staged[n - 1 - j] - j
  for i
    staged[i] = second * first
    <> second = first + 3
    <> first = x[i] - 1
  end
end
""", inputs=lambda r: dict(x=r.i32(-9, 9, 13)),
       expect=lambda x: dict(staged=(x + 2) * (x - 1), result=np.int32(((x + 2) * (x - 1))[::-1] - np.arange(13))))

values("dependencies_explicit_and_wildcards", """
kernel ledger
  domain {[i]: 0 <= i < n}
  arg opening, fee: int32[n]
  temp balance: int32
begin
  for i
    closing[i] = balance  {dep=step_*}
    balance = balance - fee[i]  {id=step_fee, dep=step_double:peek}
    balance = 2 * balance  {id=step_double, dep=load, tags=doubling}
    midway[i] = balance  {id=peek, dep_query=tag:doubling and writes:balance}
    balance = opening[i] + 1  {id=load}
  end
end
""", passes=[on_grid("i", 16)], inputs=lambda r: dict(opening=r.i32(0, 99, 35), fee=r.i32(1, 9, 35)),
       expect=lambda opening, fee: dict(closing=2 * opening + 2 - fee, midway=2 * opening + 2))

values("dependencies_star_turns_inference_off", """
kernel exchange
  domain {[i]: 0 <= i < n}
  arg stock, delivery: int32[n]
begin
  for i
    stock[i] = delivery[i]  {id=refill, dep=remember}
    previous[i] = stock[i]  {id=remember, dep=*}
  end
end
""", inputs=lambda r: dict(stock=r.i32(0, 9, 11), delivery=r.i32(10, 19, 11)),
       expect=lambda stock, delivery: dict(stock=delivery, previous=stock))


def leapfrog(position, speed):
    for _ in range(5):
        speed = speed - position / 4
        position = position + speed / 2
    return dict(position=position, speed=speed, energy=position * position + speed * speed)


values("sequential_dependencies_update_in_place", """
kernel springs
  domain {[i, step]: 0 <= i < n and 0 <= step < 5}
  arg position, speed: float32[n]
  option seq_dependencies
begin
  for i
    for step
      speed[i] = speed[i] - position[i] / 4
      position[i] = position[i] + speed[i] / 2
    end
    energy[i] = position[i] * position[i] + speed[i] * speed[i]
  end
end
""", passes=[on_grid("i", 32)], inputs=lambda r: dict(position=r.f32(45), speed=r.f32(45)), expect=leapfrog)

values("with_blocks_nop_and_priorities", """
kernel phases
  domain {[i]: 0 <= i < n}
  arg x: int32[n]
  temp p, q: int32
begin
  for i
    with {dep=ready, id_prefix=update}
      p = 3 * p  {priority=9}
      q = q - 7
    end
    with {id_prefix=start, tags=setup}
      p = x[i]  {priority=1}
      q = x[i] + i  {priority=5}
    end
    ... nop  {id=ready, dep=start*}
    mixed[i] = p * q  {dep=update*, priority=20}
  end
end
""", inputs=lambda r: dict(x=r.i32(-9, 9, 15)), expect=lambda x: dict(mixed=np.int32(3 * x * (x + np.arange(15) - 7))))

values("dup_and_inames_attributes", """
kernel recount
  domain {[i]: 0 <= i < n}
  domain {[lap]: 0 <= lap < 6}
  arg x, mirrored: int32[n]
  arg laps: int32[n] {output}
begin
  laps[i] = x[i]  {id=reset, dup=i->i_reset}
  laps[i] = laps[i] + 2  {id=count, dep=reset, inames=i:lap}
  mirrored[i] = laps[n - 1 - i]  {dep=count, dup=i}
end
""", creates=["i_reset"], inputs=lambda r: dict(x=r.i32(0, 99, 13)),
       expect=lambda x: dict(laps=x + 12, mirrored=x[::-1] + 12))

values("loop_priority_fixes_the_order_of_a_fold", """
kernel fingerprint
  domain {[row, col]: 0 <= row < 5 and 0 <= col < 7}
  arg cell: int32[5, 7]
  arg state: int32[]
  priority col, row
begin
  state = (31 * state + cell[row, col]) % 10007
end
""", inputs=lambda r: dict(cell=r.i32(0, 99, 5, 7), state=np.array(5, np.int32)),
       expect=lambda cell, state: dict(
           state=np.int32(functools.reduce(lambda s, c: (31 * s + c) % 10007, cell.T.ravel(), state))))

# Operators and types.

values("operators_precedence_and_logic", """
kernel precedence
  domain {[i]: 0 <= i < n}
  arg a, b, c: int32
  arg x, y: float32
  arg flags: int32[n, 8]
begin
  whole[i] = a[i] - b[i] - c[i] - (a[i] - (b[i] - c[i])) * -c[i] + a[i] * (b[i] // 2) - a[i] * (c[i] % 3)
  real_valued[i] = x[i] / y[i] / 2 - x[i] / (y[i] / 4) + x[i] / (y[i] * x[i]) - -y[i]**2
  flags[i, 0] = a[i] < b[i]
  flags[i, 1] = a[i] <= b[i]
  flags[i, 2] = a[i] == b[i]
  flags[i, 3] = a[i] != b[i]
  flags[i, 4] = x[i] >= y[i]
  flags[i, 5] = a[i] > 0 or b[i] > 0 and c[i] > 0
  flags[i, 6] = (a[i] > 0 or b[i] > 0) and c[i] > 0
  flags[i, 7] = not (a[i] > c[i] or x[i] > 1)
end
""", inputs=lambda r: dict(a=r.i32(-3, 4, 61), b=r.i32(-3, 4, 61), c=r.i32(-3, 4, 61), x=r.f32(61), y=r.f32(61)),
       expect=lambda a, b, c, x, y: dict(
           whole=a - b - c - (a - (b - c)) * -c + a * (b // 2) - a * (c % 3),
           real_valued=x / y / 2 - x / (y / 4) + x / (y * x) + y**2,
           flags=np.int32([a < b, a <= b, a == b, a != b, x >= y, (a > 0) | (b > 0) & (c > 0),
                           ((a > 0) | (b > 0)) & (c > 0), ~((a > c) | (x > 1))]).T))

values("floor_division_of_negative_data", """
kernel divide
  domain {[i, j]: 0 <= i < n and 0 <= j < m}
  arg top, bottom: int32
begin
  quotient[i, j] = top[i] // bottom[j]
  remainder[i, j] = top[i] % bottom[j]
  by_constants[i, j] = 1000 * (top[i] // 4) + 100 * (top[i] % 4) + 10 * (top[i] // (-3)) + top[i] % (-3)
end
""", passes=["--tag-inames=tags=j:g.1", on_grid("i", 8)],
       inputs=lambda r: dict(top=np.arange(-13, 14, dtype=np.int32), bottom=np.int32([-7, -2, -1, 1, 3, 8])),
       expect=lambda top, bottom: dict(
           quotient=top[:, None] // bottom, remainder=top[:, None] % bottom,
           by_constants=np.tile(1000 * (top // 4) + 100 * (top % 4) + 10 * (top // -3) + top % -3, (6, 1)).T))

values("floor_division_in_subscripts_and_bounds", """
kernel wrap
  domain {[i]: 0 <= i < 17}
  domain {[j]: low <= 3j and 2j <= high}
  arg ring: int32[7]
  arg marks: int32[17]
begin
  wrapped[i] = ring[(i - 11) % 7] + 100 * ring[(i - 9) // 4 + 3]
  marks[j % 17] = j // 2
end
""", inputs=lambda r: dict(ring=r.i32(0, 99, 7), marks=np.full(17, 50, np.int32), low=-16, high=-3),
       expect=lambda ring, marks, low, high: dict(
           wrapped=np.int32([ring[(i - 11) % 7] + 100 * ring[(i - 9) // 4 + 3] for i in range(17)]),
           marks=np.int32([j // 2 if low <= 3 * j and 2 * j <= high else 50 for j in range(-17, 0)])))

values("true_division_and_powers", """
kernel powers
  domain {[i]: 0 <= i < n}
  arg base, exponent: int32
  arg x, y: float32
begin
  ratio[i] = base[i] / (exponent[i] + 1)
  exact[i] = base[i]**exponent[i] + base[i]**3 + 2**exponent[i]
  by_integer[i] = (-x[i])**exponent[i] + x[i]**(-2)
  general[i] = x[i]**y[i] + y[i]**0.5
end
""", inputs=lambda r: dict(base=r.i32(-7, 8, 41), exponent=r.i32(0, 11, 41), x=r.f32(41), y=r.f32(41)),
       expect=lambda base, exponent, x, y: dict(
           ratio=base / (exponent + 1), exact=base**exponent + base**3 + 2**exponent,
           by_integer=np.float32((-x)**exponent + x**-2), general=x**y + y**0.5))

values("bitwise_operators_and_shifts", """
kernel bits
  domain {[i]: 0 <= i < n}
  arg a, b, by: int32
  arg word: uint32
begin
  logic[i] = (a[i] & b[i]) - (a[i] | 21) + (~a[i] ^ b[i])
  ranked[i] = a[i] & 12 | b[i] & 3
  raised[i] = (a[i] & 255) << by[i] + 1
  arithmetic[i] = a[i] >> by[i]
  <uint32> lowered = word[i] >> by[i]
  logical[i] = lowered
end
""", passes=[on_grid("i", 16)],
       inputs=lambda r: dict(a=r.i32(-9999, 9999, 43), b=r.i32(-9999, 9999, 43), by=r.i32(0, 13, 43),
                             word=r.i32(-2**31, 2**31, 43).view(np.uint32)),
       expect=lambda a, b, by, word: dict(logic=(a & b) - (a | 21) + (~a ^ b), ranked=a & 12 | b & 3,
                                          raised=(a & 255) << by + 1, arithmetic=a >> by,
                                          logical=word >> np.uint32(by)))

values("narrow_and_unsigned_integers", """
kernel widths
  domain {[i]: 0 <= i < n}
  arg byte, other: uint8
  arg tiny: int8
  arg medium: uint16
  arg big, small: uint32
begin
  wrapped[i] = byte[i] + other[i]
  mixed[i] = byte[i] * tiny[i]
  widened[i] = medium[i] + tiny[i]
  quotient[i] = big[i] // small[i]
  larger[i] = big[i] if big[i] > small[i] else small[i]
  product_mod[i] = big[i] * small[i]
end
""", inputs=lambda r: dict(byte=np.uint8(r.i32(0, 256, 33)), other=np.uint8(r.i32(0, 256, 33)),
                           tiny=np.int8(r.i32(-128, 128, 33)), medium=np.uint16(r.i32(0, 65536, 33)),
                           big=r.i32(-2**31, 0, 33).view(np.uint32), small=np.uint32(r.i32(2, 999, 33))),
       expect=lambda byte, other, tiny, medium, big, small: dict(
           wrapped=byte + other, mixed=byte * tiny, widened=medium + tiny, quotient=big // small, larger=big,
           product_mod=big * small))

values("int64_beyond_float_precision", """
kernel calendar
  domain {[i]: 0 <= i < n}
  arg ticks: int64[n]
  arg epoch: int64
  arg drift: int32[n]
begin
  stamp[i] = ticks[i] + epoch + drift[i]
  day[i] = ticks[i] // 86400000000007
  rest[i] = ticks[i] % 86400000000007
end
""", passes=[on_grid("i", 8)],
       inputs=lambda r: dict(ticks=r.rng.integers(-2**60, 2**60, 21), epoch=2**55 + 1, drift=r.i32(-99, 99, 21)),
       expect=lambda ticks, epoch, drift: dict(stamp=ticks + epoch + drift, day=ticks // 86400000000007,
                                               rest=ticks % 86400000000007))

values("type_promotion", """
kernel promote
  domain {[i]: 0 <= i < n}
  arg single: float32
  arg wide: float64
  arg count: int32
  arg total: int64
begin
  with_literals[i] = 0.25 * single[i] + 3 - 1.5e1 / single[i]
  with_int32[i] = single[i] * count[i] + i
  with_float64[i] = single[i] + wide[i] * 0.1
  with_int64[i] = single[i] * total[i]
  integers[i] = count[i] + total[i]
end
""", inputs=lambda r: dict(single=r.f32(14), wide=r.f64(14), count=r.i32(-9, 9, 14), total=2**np.arange(25, 39)),
       expect=lambda single, wide, count, total: dict(
           with_literals=0.25 * single + 3 - 15 / single, with_int32=np.float32(single * count + np.arange(14)),
           with_float64=single + wide * 0.1, with_int64=single * total, integers=count + total))

values("complex64_arithmetic", """
kernel impedance
  domain {[i]: 0 <= i < n}
  arg z, w: complex64[n]
  arg load: complex64
  arg scale: float32[n]
begin
  parallel[i] = z[i] * w[i] / (z[i] + w[i]) - load
  with_reals[i] = scale[i] * z[i] + 2.5 / w[i] - w[i] / scale[i] + (1 - z[i])
  conjugated[i] = conj(z[i]) - w[i]
  parts[i] = real(z[i]) - 3 * imag(w[i]) + abs(z[i])
end
""", passes=[on_grid("i", 16)],
       inputs=lambda r: dict(z=np.complex64(r.c128(23)), w=np.complex64(r.c128(23)), load=0.5 - 2j, scale=r.f32(23)),
       expect=lambda z, w, load, scale: dict(
           parallel=z * w / (z + w) - load, with_reals=scale * z + 2.5 / w - w / scale + (1 - z),
           conjugated=z.conj() - w, parts=z.real - 3 * w.imag + abs(z)))

values("complex128_functions", """
kernel analytic
  domain {[i]: 0 <= i < n}
  arg z: complex128
  arg narrow: complex64
  arg angle: float64
begin
  principal[i] = sqrt(z[i]) + 3 * log(z[i])
  circular[i] = sin(z[i]) + 2 * cos(z[i]) + 3 * tan(z[i])
  hyperbolic[i] = sinh(z[i]) + 2 * cosh(z[i]) + 3 * tanh(z[i])
  phasor[i] = exp(1j * angle[i]) * narrow[i]
  raised[i] = z[i]**angle[i] + z[i]**z[i]
end
""", inputs=lambda r: dict(z=r.c128(18) * 1j**np.arange(18), narrow=np.complex64(r.c128(18)), angle=r.f64(18)),
       expect=lambda z, narrow, angle: dict(
           principal=np.sqrt(z) + 3 * np.log(z), circular=np.sin(z) + 2 * np.cos(z) + 3 * np.tan(z),
           hyperbolic=np.sinh(z) + 2 * np.cosh(z) + 3 * np.tanh(z), phasor=np.exp(1j * angle) * narrow,
           raised=z**angle + z**z))

MATH = """
kernel library
  domain {[i]: 0 <= i < n}
  arg x, y: REAL
begin
  for i
    <> u = x[i] - 1
    circular[i] = sin(u) + 2 * cos(u) + 3 * tan(u)
    inverse[i] = asin(u) + 2 * acos(u) + 3 * atan(u) + atan2(u, 1 - y[i])
    hyperbolic[i] = sinh(u) + 2 * cosh(u) + 3 * tanh(u)
    growth[i] = exp(u) + 2 * log(y[i]) + 3 * log10(y[i]) + sqrt(y[i])
    rounded[i] = floor(8 * u) + 16 * ceil(8 * u) + abs(u) + 2 * fabs(u)
    tails[i] = erf(u) + 3 * erfc(y[i])
    chosen[i] = fmin(x[i], y[i]) + 2 * fmax(x[i], y[i])
  end
end
"""


def library(x, y):
    u = x - 1
    return dict(circular=np.sin(u) + 2 * np.cos(u) + 3 * np.tan(u),
                inverse=np.arcsin(u) + 2 * np.arccos(u) + 3 * np.arctan(u) + np.arctan2(u, 1 - y),
                hyperbolic=np.sinh(u) + 2 * np.cosh(u) + 3 * np.tanh(u),
                growth=np.exp(u) + 2 * np.log(y) + 3 * np.log10(y) + np.sqrt(y),
                rounded=np.floor(8 * u) + 16 * np.ceil(8 * u) + 3 * abs(u),
                tails=np.array([math.erf(a) + 3 * math.erfc(b) for a, b in zip(u, y, strict=False)], x.dtype),
                chosen=np.minimum(x, y) + 2 * np.maximum(x, y))


values("math_functions_float32", MATH.replace("REAL", "float32"), passes=[on_grid("i", 16)],
       inputs=lambda r: dict(x=r.f32(39), y=r.f32(39)), expect=library)
values("math_functions_float64", MATH.replace("REAL", "float64"),
       inputs=lambda r: dict(x=r.f64(39), y=r.f64(39)), expect=library)

# Subscripts, layouts and shapes.

values("indirect_gather_and_scatter", """
kernel restock
  domain {[i]: 0 <= i < n}
  arg source, target: int32[n]
  arg alias: int32[m]
  arg pool: float32[m]
  arg shelf: float32[slots]
begin
  shelf[target[i]] = pool[source[i]] - pool[alias[source[i]]]
end
""", passes=[on_grid("i", 8)],
       inputs=lambda r: dict(source=r.i32(0, 11, 26), target=np.int32(r.rng.permutation(35)[:26]),
                             alias=r.i32(0, 11, 11), pool=r.f32(11), shelf=r.f32(35)),
       expect=lambda source, target, alias, pool, shelf: dict(
           shelf=patched(shelf, target, pool[source] - pool[alias[source]])))

values("linear_subscripts", """
kernel flat
  domain {[k]: 0 <= k < 35}
  arg by_rows: int32[5, 7]
  arg by_columns: int32[5, 7] {order=F}
  arg folded: int32[7, 5]
begin
  folded[[34 - k]] = by_rows[[k]] + 100 * by_columns[[k]]
end
""", inputs=lambda r: dict(by_rows=r.i32(0, 99, 5, 7), by_columns=np.asfortranarray(r.i32(0, 99, 5, 7))),
       expect=lambda by_rows, by_columns: dict(
           folded=(by_rows.ravel() + 100 * by_columns.ravel("F"))[::-1].reshape(7, 5)))

values("column_major_arguments", """
kernel layouts
  domain {[p, q, s]: 0 <= p < l and 0 <= q < m and 0 <= s < n}
  arg cube, mixed: float32[l, m, n] {order=F}
  arg sheet: float32[n, l]
begin
  mixed[p, q, s] = cube[p, q, s] * sheet[s, p] + q
end
""", passes=["--tag-inames=tags=s:g.1", on_grid("p", 4)],
       inputs=lambda r: dict(cube=np.asfortranarray(r.f32(7, 3, 5)), sheet=r.f32(5, 7)),
       expect=lambda cube, sheet: dict(mixed=cube * sheet.T[:, None, :] + np.float32([[0], [1], [2]])))

values("parameters_solved_from_offset_extents", """
kernel cells
  domain {[i, j]: 0 <= i < n and 0 <= j < m}
  arg edges: float32[n + 1]
  arg padded: float32[m + 4]
begin
  area[i, j] = (edges[i + 1] - edges[i]) * padded[j + 2] + n - m
end
""", inputs=lambda r: dict(edges=r.f32(10), padded=r.f32(11)),
       expect=lambda edges, padded: dict(area=np.outer(np.diff(edges), padded[2:-2]) + 2))

values("parameter_solved_from_a_doubled_extent", """
kernel mono
  domain {[t]: 0 <= t < n}
  arg stereo: float32[2 * n]
begin
  middle[t] = (stereo[2 * t] + stereo[2 * t + 1]) / 2
end
""", passes=[on_grid("t", 8)], inputs=lambda r: dict(stereo=r.f32(38)),
       expect=lambda stereo: dict(middle=(stereo[::2] + stereo[1::2]) / 2),
       python_loopy="cannot solve an extent whose parameter has a coefficient")
