# Atomic updates that keep the old value, and copies of an atomic array.
# RUN: %python %s cpu
# RUN: %python %s vulkan

import sys

import numpy as np
from kernels import expect, export, run

target = sys.argv[1]
random = np.random.default_rng(0)
GRID = "--split-iname=iname=i inner-length=32 inner-tag=l.0 outer-tag=g.0"

TICKETS = """
kernel tickets
  domain {[i]: 0 <= i < n}
  arg x, queue: int32[n]
  arg length, owner, latest, mask: int32[1]  {atomic}
  arg level: float32[1]  {atomic}
begin
  for i
    if x[i] > 0
      <> place = atomic_add(length[0], 1)
      queue[place] = x[i]
    end
    found[i] = atomic_compare_exchange(owner[0], -1, i)
    previous[i] = atomic_exchange(latest[0], i)
    levels[i] = atomic_sub(level[0], 0.5)
    atomic_xor(mask[0], x[i])
  end
end
"""
x = random.integers(-99, 99, 300, np.int32)
arguments = {"length": np.int32([0]), "owner": np.int32([-1]), "latest": np.int32([-1]), "mask": np.int32([0]),
             "level": np.float32([150])}
out = run(export(TICKETS), [GRID], target, x=x, **arguments)
assert sorted(out["queue"][:out["length"][0]]) == sorted(x[x > 0])
assert sorted([*out["previous"], *out["latest"]]) == list(range(-1, 300))
assert sorted(2 * out["levels"]) == list(range(1, 301))
expect(out, found=np.where(np.arange(300) == out["owner"], -1, out["owner"]), mask=[np.bitwise_xor.reduce(x)])

DEPOSIT = """
kernel deposit
  domain {[i]: 0 <= i < n}
  arg cell: int32[n]
  arg density: float32[41]  {atomic}
  arg top: int32[3]  {atomic}
begin
  density[cell[i]] += 0.25  {atomic, id=left}
  density[cell[i] + 1] += 0.75  {atomic, dep=left}
  atomic_max(top[cell[i] % 3], i)
end
"""
cell = random.integers(0, 40, 300, np.int32)
counts = np.bincount(cell, minlength=41)
passes = [GRID, "--privatize-atomics=var-name=density", "--privatize-atomics=var-name=top inames=i_outer,i_inner"]
expect(run(DEPOSIT, passes, target, cell=cell, density=np.ones(41, np.float32), top=np.zeros(3, np.int32)),
       density=1 + 0.25 * counts + 0.75 * np.roll(counts, 1), top=[(cell % 3 == k).nonzero()[0][-1] for k in range(3)])
