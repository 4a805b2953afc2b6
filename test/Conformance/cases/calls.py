"""Functions called with sub-array references. Inlining them must not change what they compute."""

import numpy as np
from case import values


def both_ways(name, source, callees, passes=(), **more):
    values(name, source, passes=passes, **more)
    inline = [f"--inline-callable-kernel=function-name={callee}" for callee in callees]
    values(f"{name}_inlined", source, passes=[*passes, *inline], **more)


both_ways("call_on_rows", """
function normal_to
  domain {[c]: 0 <= c < 3}
  arg u, v, w: float32[3]
begin
  w[c] = u[(c + 1) % 3] * v[(c + 2) % 3] - u[(c + 2) % 3] * v[(c + 1) % 3]
end

kernel torques
  domain {[body, p, q, s]: 0 <= body < n and 0 <= p, q, s < 3}
  arg arm, force, torque: float32[n, 3]
begin
  [s]: torque[body, s] = normal_to([p]: arm[body, p], [q]: force[body, q])
end
""", ["normal_to"],
          passes=["--split-iname=iname=body inner-length=8 outer-tag=g.0 inner-tag=l.0 within=writes:torque"],
          inputs=lambda r: dict(arm=r.f32(19, 3), force=r.f32(19, 3)),
          expect=lambda arm, force: dict(torque=np.cross(arm, force)))

# The callee sees every other cell of a column, and fills a row from its third cell on.
both_ways("call_on_strided_columns", """
function steps
  domain {[t]: 0 <= t < 4}
  arg level: int32[5]
  arg rise: int32[4]
begin
  rise[t] = 10 * level[t + 1] - level[t]
end

kernel profiles
  domain {[col, p, q]: 0 <= col < 7 and 0 <= p < 5 and 0 <= q < 4}
  arg terrain: int32[11, 7]
  arg climb: int32[7, 6]
begin
  [q]: climb[col, q + 2] = steps([p]: terrain[2 * p + 1, col])
end
""", ["steps"], inputs=lambda r: dict(terrain=r.i32(0, 99, 11, 7), climb=r.i32(-9, 0, 7, 6)),
          expect=lambda terrain, climb: dict(
              climb=np.hstack([climb[:, :2], (10 * terrain[3::2] - terrain[1:9:2]).T])))

# All three blocks use the names `k` and `x` for different things.
both_ways("call_nested_with_two_results", """
function ends
  domain {[k, j]: 0 <= k, j < 6}
  arg x: float32[6]
  arg low, high: float32[]
begin
  low = min(k, x[k])
  high = max(j, x[j])
end

function stretch
  domain {[k, j]: 0 <= k, j < 6}
  arg top: float32
  arg x, y: float32[6]
  temp bounds: float32[2]
begin
  []: bounds[0], []: bounds[1] = ends([j]: x[j])
  y[k] = top * (x[k] - bounds[0]) / (bounds[1] - bounds[0])
end

kernel contrast
  domain {[k, p, q]: 0 <= k < n and 0 <= p, q < 6}
  arg x, stretched: float32[n, 6]
  arg white: float32[n]
begin
  [q]: stretched[k, q] = stretch(white[k] + 1, [p]: x[k, p])
end
""", ["stretch", "ends"], inputs=lambda r: dict(x=r.f32(5, 6), white=r.f32(5)),
          expect=lambda x, white: dict(
              stretched=(white[:, None] + 1) * (x - x.min(1)[:, None]) / np.ptp(x, axis=1)[:, None]))
