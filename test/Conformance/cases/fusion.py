"""Several kernels made into one: what is shared, what is renamed, and what cannot be fused."""

import numpy as np
from case import refused, values

# Both have a temporary `t` and an instruction `first`.
CLASHING = """
kernel rise
  domain {[i]: 0 <= i < n}
  arg x: float32
begin
  <> t = x[i] + 1  {id=first}
  up[i] = t * t  {dep=first}
end

kernel fall
  domain {[i]: 0 <= i < n}
  arg x: float32
begin
  <> t = 1 / x[i]  {id=first}
  down[i] = t + 3  {dep=first}
end
"""
ON_GRID = "--split-iname=iname=i inner-length=32 outer-tag=g.0 inner-tag=l.0"


def clashing(name, passes, **more):
    values(name, CLASHING, passes=passes, **more,
           inputs=lambda r: dict(x=r.f32(70)), expect=lambda x: dict(up=(x + 1) ** 2, down=1 / x + 3))


clashing("fuse_clashing_temporaries_and_ids", ["--fuse-kernels=kernels=rise,fall"], kernel="rise_and_fall")
clashing("fuse_with_suffixes", ["--fuse-kernels=kernels=rise,fall name=both suffixes=_up,_down"],
         kernel="both", creates=["t_up", "t_down"])
clashing("fuse_then_fetch_the_shared_argument_once",
         ["--fuse-kernels=kernels=rise,fall name=both", "--add-prefetch=var-name=x", ON_GRID],
         kernel="both", creates=["x_fetch"], params=dict(n=96),
         counts=[("memory", dict(variable="x"), 96), ("sync", dict(kind="kernel_launch"), 1)])

# The consumer is listed first and `middle` has two writers, so only the data flow gives the order.
values("fuse_with_data_flow", """
kernel consume
  domain {[i]: 0 <= i < n}
  arg middle: int32[n] {input, output}
begin
  z[i] = middle[i] * middle[i]
end

kernel produce
  domain {[i]: 0 <= i < n}
  arg x: int32
  arg middle: int32[n] {input, output}
begin
  middle[i] = 3 * x[i]  {id=triple}
  middle[i] = middle[i] + 1  {dep=triple}
end
""", passes=["--fuse-kernels=kernels=consume,produce data-flow=middle:1:0", ON_GRID], kernel="consume_and_produce",
       inputs=lambda r: dict(x=r.i32(0, 99, 45), middle=r.i32(-9, 0, 45)),
       expect=lambda x, middle: dict(middle=3 * x + 1, z=(3 * x + 1) ** 2))

values("fuse_two_of_three_with_different_loop_nests", """
kernel bystander
  domain {[i]: 0 <= i < n}
  arg a: int32
begin
  b[i] = a[i] + 1
end

kernel row_sums
  domain {[i, j]: 0 <= i < n and 0 <= j < m}
  assume n, m >= 1
  arg a: float32[n, m]
begin
  sums[i] = sum(j, a[i, j])
end

kernel leading_column
  domain [n, m] -> {[i]: 0 <= i < n}
  assume n, m >= 1
  arg a: float32[n, m]
begin
  leading[i] = 2 * a[i, 0]
end
""", passes=["--fuse-kernels=kernels=row_sums,leading_column name=summary", ON_GRID + " kernel=summary"],
       kernel="summary", creates=["i_outer"],
       inputs=lambda r: dict(a=r.f32(37, 6)), expect=lambda a: dict(sums=a.sum(1), leading=2 * a[:, 0]))

refused("fuse_conflicting_argument_types", """
kernel single
  domain {[i]: 0 <= i < n}
  arg samples: float32
begin
  y[i] = 2 * samples[i]
end

kernel whole
  domain {[i]: 0 <= i < n}
  arg samples: int32
begin
  z[i] = samples[i] + 1
end
""", passes=["--fuse-kernels=kernels=single,whole"], mentions=["samples"])

refused("fuse_disagreeing_domains", """
kernel short_loop
  domain {[cell]: 0 <= cell < 9}
  arg x: float32
begin
  y[cell] = 2 * x[cell]
end

kernel long_loop
  domain {[cell]: 0 <= cell < 14}
  arg w: float32
begin
  z[cell] = w[cell] + 1
end
""", passes=["--fuse-kernels=kernels=short_loop,long_loop"], mentions=["cell"],
        python_loopy="intersects the domains, and so drops iterations")


def two_lookups(second_table="[5, 7, 11, 13]", second_key="key[i] % 4"):
    return f"""
kernel weigh
  domain {{[i]: 0 <= i < n}}
  arg key, x: int32
  const primes: int32[4] = [5, 7, 11, 13]
begin
  <> found = primes[key[i] % 4]  {{id=look_up}}
  weighed[i] = found * x[i]
end

kernel offset
  domain {{[i]: 0 <= i < n}}
  arg key, x: int32
  const primes: int32[4] = {second_table}
begin
  <> found = primes[{second_key}]  {{id=look_up}}
  moved[i] = found + x[i]
end
"""


def lookups(name, options, second_table=(5, 7, 11, 13), **more):
    values(name, two_lookups(second_table=list(second_table)), kernel="weigh_and_offset", params=dict(n=19), **more,
           passes=[f"--fuse-kernels=kernels=weigh,offset {options}"],
           inputs=lambda r: dict(key=r.i32(0, 99, 19), x=r.i32(1, 99, 19)),
           expect=lambda key, x: dict(weighed=np.int32([5, 7, 11, 13])[key % 4] * x,
                                      moved=np.int32(second_table)[key % 4] + x))


lookups("fuse_keeps_both_tables_by_default", "suffixes=_a,_b", creates=["primes_a", "primes_b"],
        counts=[("memory", dict(variable="primes_a"), 19), ("memory", dict(variable="key"), 2 * 19)])
lookups("fuse_keeps_one_of_two_equal_tables", "duplicate-initialized=false",
        counts=[("memory", dict(variable="primes"), 2 * 19)], python_loopy="has no duplicate_initialized")
lookups("fuse_keeps_two_tables_that_differ", "duplicate-initialized=false", second_table=(5, 7, 11, 17),
        python_loopy="has no duplicate_initialized")
lookups("fuse_collapses_an_equal_instruction", "duplicate-initialized=false collapse-insn-ids=look_up",
        counts=[("memory", dict(variable="key"), 19), ("memory", dict(variable="x"), 2 * 19)],
        python_loopy="has no collapse_insn_ids")

# Python loopy refuses this too, but only because it lacks the options.
refused("fuse_cannot_collapse_instructions_that_differ", two_lookups(second_key="key[i] % 3"), mentions=["look_up"],
        passes=["--fuse-kernels=kernels=weigh,offset duplicate-initialized=false collapse-insn-ids=look_up"])
