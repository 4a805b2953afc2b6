# Sums neither stall nor wrap under any schedule, and `argmax` has an index for NaNs.
# RUN: %python %s cpu
# RUN: %python %s vulkan
# RUN: %python %s opencl
# RUN: %python %s openmp

import sys

import numpy as np
from kernels import expect, export, run

target = sys.argv[1]


def split(iname, length, tags=""):
    return f"--split-iname=iname={iname} inner-length={length} {tags}"


# After a first term of 2^24, a plain float32 sum loses every 1. Blocks lose at most those of the first.
ROWS = """
kernel rows
  domain {{[i, j]: 0 <= i < m and 0 <= j < n}}
  assume m <= 8
  arg x: {}[m, n]
begin
  y[i] = sum(j, x[i, j])
end
"""
REALIZED = ["--realize-reduction", "--privatize-temporaries-with-inames=privatizing-inames=i"]
APART = [*REALIZED, "--duplicate-inames=inames=i within=id:*init suffix=_init",
         "--duplicate-inames=inames=i within=id:insn suffix=_store"]
SCHEDULES = {
    "plain": [],
    "items": [split("i", 4, "outer-tag=g.0 inner-tag=l.0")],
    "split": [split("j", 7)],
    "unrolled": [split("j", 3, "inner-tag=unr slabs=1,1")],
    "nested": [split("j", 2000)],
    "tile": [split("i", 4, "outer-tag=g.0 inner-tag=ilp")],
    "vector": [split("i", 4, "outer-tag=g.0 inner-tag=vec"), split("j", 4, "inner-tag=unr")],
    "barriers": [split("i", 2, "outer-tag=l.0 inner-tag=ilp"), split("j", 8, "inner-tag=unr"),
                 "--add-prefetch=var-name=x sweep-inames=i_outer,i_inner,j_inner fetch-outer-inames=j_outer "
                 "temporary-address-space=local", "--tag-inames=tags=x_dim_1:unr,x_dim_0:l.0"],
    "array": [*APART, "--prioritize-loops=loop-priority=j,i"],
    "global": [*REALIZED, "--set-temporary-address-space=temp-var-names=acc_j address-space=global",
               "--tag-inames=tags=i:g.0"],
}


def check_rows(name, x, source=None):
    source, passes = (source, []) if source else (ROWS.format(x.dtype), SCHEDULES[name])
    have, want = run(source, passes, target, x=x)["y"], x.sum(1, dtype=np.complex128)
    finite = np.isfinite(want)
    np.testing.assert_allclose(have[finite], want[finite], rtol=0, atol=4200, err_msg=name)
    np.testing.assert_array_equal(have[~finite], want[~finite].real, err_msg=name)


x = np.ones((7, 40001), np.float32)
x[:, 0] = 2**24
x[1, 5000] = np.inf
# lavapipe ends a work-item's loops after 65,535 trips. A register tile has blocks only in a sum of this length.
few = x[:2, :12001].copy() if target == "vulkan" else x
for name in SCHEDULES:
    check_rows(name, x if name in ("tile", "vector", "barriers") else few)
check_rows("exported", few, export(ROWS.format("float32"), SCHEDULES["array"]))
for name, real in ("plain", few), ("tile", x), ("global", few):
    real[1, 5000] = 1
    check_rows(name, np.complex64(real * (1 - 1j) * np.where(np.arange(real.shape[1]), 0.5, 1)))

if target != "vulkan":
    for repeats, n in (5000, 10000), (10_000_000, 3):
        outputs = run("""
kernel total
  domain {[r, j]: 0 <= r < repeats and 0 <= j < n}
  arg x: float32[n]
begin
  y = sum([r, j], x[j])
end
""", ["--one-work-item"], target, x=np.full(n, 0.1, np.float32), repeats=repeats)
        expect(outputs, y=repeats * n * 0.1)

half, byte = np.full(5000, 20, np.float16), np.full(5000, 200, np.uint8)
NARROW = """
kernel narrow
  domain {[j]: 0 <= j < n}
  domain {[k]: 0 <= k < 3}
  assume n >= 3
  arg half: float16[n]
  arg byte: uint8[n]
  arg single, brain: float32[]
begin
  single = sum(j, half[j])
  brain = sum(j, bfloat16(half[j]))
  same = sum(j, half[j] / 16)
  bytes = sum(j, byte[j])
  signed = sum(j, int8(byte[j]))
  cube = product(k, byte[k]) {partial}
end
"""
for text, passes in (NARROW, []), (export(NARROW), []), (NARROW, [split("j", 8, "inner-tag=l.0")]):
    outputs = run(text, passes, target, half=half, byte=byte)
    expect(outputs, single=1e5, brain=1e5, bytes=10**6, signed=-56 * 5000, cube=200**3)
    assert outputs["same"] == np.float16(6250) and outputs["same"].dtype == np.float16

nan, inf = np.nan, np.inf
x = np.full((5, 21), nan, np.float32)
x[1, 9:], x[2, 13], x[3, 17], x[4, [3, 11, 12]] = 1, -inf, inf, [2, 5, 5]
for passes in ([], [split("j", 8, "inner-tag=l.0")], [split("j", 32, "inner-tag=l.0")],
               [split("j", 4, "outer-tag=g.0 inner-tag=l.0")],
               [split("j", 4), "--split-reduction-outward=inames=j_inner"]):
    outputs = run("""
kernel extremes
  domain {[i, j]: 0 <= i < m and 0 <= j < n}
  arg x: float32[m, n]
begin
  top[i], high[i] = argmax(j, x[i, j], j)
  bottom[i], low[i] = argmin(j, x[i, j], j)
end
""", passes, target, x=x)
    expect(outputs, high=[0, 9, 13, 17, 11], low=[0, 9, 13, 17, 3], top=[nan, 1, -inf, inf, 5],
           bottom=[nan, 1, -inf, inf, 2])
