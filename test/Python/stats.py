"""The counts, against closed formulas."""

# RUN: %{python} %s

import loopy_mlir as lm
import numpy as np
from checks import raises

SOURCE = """
kernel triangle
  domain {[i, j]: 0 <= j <= i < lambda}
  arg a: float64[lambda, lambda]
  arg x: auto[lambda]
begin
  y[i] = sum(j, a$lower[i, j] * x[j]) {id=product}
  z[i] = sqrt(x[i])
end
"""
with raises(lm.CompileError, "'x' has no type"):
    lm.stats(SOURCE)
counts = lm.stats(SOURCE, dtypes={"x": np.float32})
for n in 0, 7, 2**31 - 1:
    params, pairs = {"lambda": n}, n * (n + 1) // 2
    assert counts.ops.filter_by(dtype=np.float64, name=["add", "mul"]).eval_and_sum(params) == 2 * pairs
    assert counts.memory.filter_by(tags="lower").eval_and_sum(params) == pairs
    loads = counts.memory.filter_by(direction="load")
    assert loads.to_bytes().eval_and_sum(params) == 12 * pairs + 4 * n
    assert loads.group_by().to_bytes().eval_and_sum(params) == 12 * pairs + 4 * n
    by_variable = {row["variable"]: row.eval(params) for row in counts.memory.group_by("variable")}
    assert by_variable == {"a": pairs, "x": pairs + n, "y": n, "z": n}
    assert counts.footprint.filter_by(direction="read").to_bytes().eval_and_sum(params) == 8 * pairs + 4 * n
assert counts.ops.is_exact and "func:sqrt float32" in str(counts.ops)
assert counts.ops.filter_by_func(lambda row: row["name"].startswith("func")).eval_and_sum({"lambda": 5}) == 5

with raises(lm.ArgumentError, "depends on 'lambda'"):
    counts.ops.eval_and_sum()
with raises(lm.ArgumentError, "no field 'dtypes'", "did you mean 'dtype'"):
    counts.ops.filter_by(dtypes="float32")
with raises(lm.ArgumentError, "convert to bytes"):
    counts.ops.to_bytes()

grid = lm.stats(SOURCE, ["--split-iname=iname=i inner-length=64 outer-tag=g.0 inner-tag=l.0"], dtypes={"x": "float32"},
                subgroup_size=16, within="writes:z and not id:product")
assert grid.ops.filter_by(name="func:sqrt").eval_and_sum({"lambda": 100}) == 8
assert {row["variable"] for row in grid.memory.filter_by(lid_strides={0: 1})} == {"x", "z"}
assert grid.sync.filter_by(kind="kernel_launch").eval_and_sum({"lambda": 100}) == 1

guarded = lm.stats("kernel k\n domain {[i]: 0 <= i < 9}\n arg x: float32\nbegin\n y[i] = 2*x[i] {if=x[i] > 0}\nend")
assert not guarded.ops.is_exact and guarded.ops.group_by("name").filter_by(name="mul").eval_and_sum() == 9
