"""A pass keeps the result of the kernel as written, or is refused. What the kernel's own text states is its meaning."""

import functools

import numpy as np
from case import kept, refused, values

SKEWED = """
kernel skewed
  domain {[i, j]: 1 <= i < 6 and 0 <= j < 4}
  arg a: int32[6, 5]
begin
  a[i, j] = (a[i, j] + 3 * a[i - 1, j + 1]) % 101
end
"""


def rows_first(a):
    for i in range(1, 6):
        for j in range(4):
            a[i, j] = (a[i, j] + 3 * a[i - 1, j + 1]) % 101
    return dict(a=a)


def columns_first(a):
    for j in range(4):
        for i in range(1, 6):
            a[i, j] = (a[i, j] + 3 * a[i - 1, j + 1]) % 101
    return dict(a=a)


def grid(r):
    return dict(a=r.i32(1, 100, 6, 5))


for label, passes in {
    "local_axis": ["--tag-inames=tags=i:l.0"],
    "vector": ["--tag-inames=tags=i:vec"],
    "ilp": ["--tag-inames=tags=i:ilp"],
    "ilp_of_a_split": ["--split-iname=iname=i inner-length=2 inner-tag=ilp"],
    "priority": ["--prioritize-loops=loop-priority=j,i"],
}.items():
    kept(f"outer_loop_moved_inside_by_{label}", SKEWED, passes=passes, inputs=grid, expect=rows_first)

values("priority_in_the_text_is_the_meaning", SKEWED.replace("begin", "  priority j, i\nbegin"),
       inputs=grid, expect=columns_first)

values("priority_restated_on_purpose", SKEWED, passes=["--prioritize-loops=loop-priority=j,i restate"],
       inputs=grid, expect=columns_first, python_loopy="has no such option")

RELAY = """
kernel relay
  domain {[i]: 1 <= i < 5}
  arg x, y, z: int32[5]
begin
  for i
    y[i] = x[i] + z[i - 1] {id=take, dep=*}
    z[i] = y[i] + 1 {dep=take}
  end
end
"""


def relayed(x, y, z):
    for i in range(1, 5):
        y[i] = x[i] + z[i - 1]
        z[i] = y[i] + 1
    return dict(y=y, z=z)


for label, tag in {"local_axis": "l.0", "vector": "vec"}.items():
    kept(f"recurrence_through_two_instructions_as_{label}", RELAY, passes=[f"--tag-inames=tags=i:{tag}"],
         inputs=lambda r: {name: r.i32(1, 100, 5) for name in "xyz"}, expect=relayed)


def digested(x, y):
    for value in x.flat:
        y[0] = y[0] + (3 * y[0] + value) % 101
    return dict(y=y)


kept("prefetch_turns_a_nest_around_a_false_increment", """
kernel digest
  domain {[i, j]: 0 <= i < 4 and 0 <= j < 3}
  arg x: int32[4, 3]
  arg y: int32[1]
begin
  y[0] = y[0] + (3 * y[0] + x[i, j]) % 101
end
""", passes=["--add-prefetch=var-name=x sweep-inames=i fetch-outer-inames=j"],
     inputs=lambda r: dict(x=r.i32(1, 100, 4, 3), y=r.i32(1, 100, 1)), expect=digested)

WEIGHTED = """
kernel weighted
  domain {[j, i]: 1 <= i < 6 and 0 <= j < 4}
  arg x: int32[6]
  arg a: int32[6, 5]
begin
  <> t = x[i] {id=weight}
  a[i, j] = (a[i, j] + t * a[i - 1, j + 1]) % 101
end
"""


def weighted(x, a):
    for i in range(1, 6):
        for j in range(4):
            a[i, j] = (a[i, j] + x[i] * a[i - 1, j + 1]) % 101
    return dict(a=a)


kept("nest_stays_when_an_instruction_becomes_a_rule", WEIGHTED, passes=["--assignment-to-subst=lhs-name=t"],
     inputs=lambda r: dict(x=r.i32(1, 100, 6), a=r.i32(1, 100, 6, 5)), expect=weighted)

kept("nest_stays_when_a_bystander_enters_a_loop", SKEWED.replace("\nend", "\n  flag[0] = 1 {id=bystander}\nend"),
     passes=["--add-inames-to-insn=inames=j insn-match=id:bystander"], inputs=grid, expect=rows_first)

values("priority_restated_after_a_split", """
kernel digest
  domain {[i, j]: 0 <= i < 5 and 0 <= j < 14}
  arg cells: int32[5, 14]
  arg state: int32[1]
begin
  state[0] = (31 * state[0] + cells[i, j]) % 10007
end
""", passes=["--split-iname=iname=j inner-length=4", "--prioritize-loops=loop-priority=j_outer,i,j_inner restate"],
       inputs=lambda r: dict(cells=r.i32(0, 99, 5, 14), state=np.int32([1])),
       expect=lambda cells, state: dict(state=functools.reduce(
           lambda s, c: (31 * s + c) % 10007,
           np.concatenate([cells[:, j:j + 4].ravel() for j in range(0, 14, 4)]), state)),
       python_loopy="has no such option")

refused("fusing_kernels_overwrites_an_input_too_early", """
kernel scale
  domain {[p]: 0 <= p < 5}
  arg row, scaled: float64[5]
begin
  scaled[p] = row[p] / row[1]
end

kernel back
  domain {[p]: 0 <= p < 5}
  arg row, scaled: float64[5]
begin
  row[p] = scaled[p]
end
""", passes=["--fuse-kernels=kernels=scale,back data-flow=scaled:0:1"], mentions=["row"])

TIES = np.zeros((5, 7), np.int32)
TIES[0, 5] = TIES[1, 0] = TIES[3, 2] = 5
for label, step in {"prefetch": "--add-prefetch=var-name=x sweep-inames=a", "join": "--join-inames=inames=b,a"}.items():
    kept(f"first_of_equal_maxima_after_a_{label}", """
kernel peak
  domain {[a, b]: 0 <= a < 5 and 0 <= b < 7}
  arg x: int32[5, 7]
begin
  top[0], at[0] = argmax([a, b], x[a, b], 7 * a + b)
end
""", passes=[step], inputs=lambda r: dict(x=TIES), expect=lambda x: dict(top=np.int32([5]), at=np.int32([x.argmax()])))

refused("segmented_sum_in_another_order", """
kernel last_run
  domain {[a, b]: 0 <= a < 3 and 0 <= b < 4}
  arg x, flag: int32[3, 4]
begin
  s[0], seen[0] = reduce(segmented(sum), [a, b], x[a, b], flag[a, b])
end
""", passes=["--add-prefetch=var-name=x sweep-inames=a"], mentions=["a"])

kept("common_factor_stays_under_its_condition", """
kernel weigh
  domain {[r, k]: 0 <= r < 3 and 0 <= k < 4}
  arg w: float32[3]
  arg f: float32[3, 4]
begin
  for r
    <float32> acc = 0 {id=clear}
    acc = acc + log(w[r]) * f[r, k] {id=add, dep=clear, if=w[r] > 0}
    out[r] = acc {dep=add}
  end
end
""", passes=["--collect-common-factors-on-increment=var-name=acc"],
     inputs=lambda r: dict(w=np.float32([3, 0, 2]), f=r.f32(3, 4)),
     expect=lambda w, f: dict(out=np.log(np.float32([3, 1, 2])) * f.sum(1)))

refused("store_leaves_a_loop_that_data_may_empty", """
kernel mark
  domain {[r]: 0 <= r < 6}
  domain {[k]: 0 <= k < length}
  arg seen, count: int32[6]
begin
  for r
    <> length = count[r]
    seen[r] = 1 {id=flag, inames=r:k}
  end
end
""", passes=["--remove-inames-from-insn=inames=k insn-match=id:flag"], mentions=["k"])

# Today these get a warning or nothing, and wrong values.

refused("parallel_update_of_an_element_that_data_chooses", """
kernel count
  domain {[i]: 0 <= i < n}
  arg bin: int32[n]
  arg counts: int32[16]
begin
  counts[bin[i]] = counts[bin[i]] + 1
end
""", passes=["--split-iname=iname=i inner-length=64 outer-tag=g.0 inner-tag=l.0"], mentions=["counts", "atomic"])

refused("race_at_a_distance_that_doubles", """
kernel scan
  domain {[t, s]: 0 <= t < 128 and 0 <= s < 7}
  arg x: int32[128]
  temp sums: int32[128] {space=local}
  tag t: l.0
  option seq_dependencies
begin
  for t
    sums[t] = x[t]
    for s
      sums[t] = sums[t] + sums[t - (1 << s)] {if=t >= (1 << s)}
    end
    y[t] = sums[t]
  end
end
""", mentions=["sums"])

refused("temporary_read_before_any_write", """
kernel mirror
  domain {[i]: 0 <= i < 8}
  arg x: float32[8]
begin
  for i
    <> t[i] = x[i]
    y[i] = t[7 - i]
  end
end
""", mentions=["t"])
