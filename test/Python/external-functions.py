"""A function with `option external` gets the addresses of parts of arrays."""

# REQUIRES: gcc
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: %{python} %s

import subprocess
from pathlib import Path

import loopy_mlir as lm
import numpy as np
from checks import raises, same

Path("rows.c").write_text("""
void reverse(const double *from, double factor, double *to, double *total) {
  *total = 0;
  for (int k = 0; k < 3; ++k) {
    to[k] = factor * from[2 - k];
    *total += from[k];
  }
}

double hundred(double x) { return 100 * x; }
""")
Path("rows.knl").write_text("""
function reverse
  arg from: float64[3]
  arg factor: float64
  arg to: float64[3] {output}
  arg total: float64[] {output}
  option external
begin
end

kernel rows
  domain {[i]: 0 <= i < n}
  domain {[j]: 0 <= j < 3}
  arg a: float64[n, 3]
  arg at: int32[n]
  temp t: float64[3] {space=private}
  temp s: float64
  extern hundred(float64): float64
begin
  for i
    t, s = reverse(a[at[i], :], 2)  {id=call}
    b[i, j] = t[j] + 1
    total[i] = hundred(s)
  end
end
""")
subprocess.run(["loopy-translate", "--export-loopy", "rows.knl", "-o", "again.knl"], check=True)

a = np.random.default_rng(0).random((19, 3))
at = np.arange(19, dtype=np.int32)[::-1]
GRID = "--split-iname='iname=i inner-length=8 outer-tag=g.0 inner-tag=l.0'"
for file, passes, target in [("rows.knl", "", "c"), ("rows.knl", GRID, "openmp"), ("rows.knl", GRID, "cpu"),
                             ("again.knl", "--auto-schedule", "cpu")]:
    kernel = lm.compile(file, passes, target, link=["rows.c"])
    results = kernel(a=a, at=at)
    same(results["b"], 2 * a[::-1, ::-1] + 1)
    same(results["total"], 100 * a.sum(1)[::-1])
    with raises(lm.BoundsError, "access to 'a' is out of bounds in instruction 'call'"):
        kernel(a=a, at=at + 1)

for passes, message in [
        ("--tag-array-axes='ary-names=a dim-tags=f,f'", "'reverse', because it does not lie in rows"),
        ("--inline-callable-kernel=function-name=reverse", "'reverse' is external, so it cannot be inlined")]:
    with raises(lm.CompileError, message):
        lm.compile("rows.knl", passes, link=["rows.c"])

TAKE = """
function take
  arg x: float64[?]
  option external
begin
end
"""
for text, message in [("""
kernel body
  option external
begin
  y[0] = 1
end
""", "only a function without instructions can be external"), ("""
kernel start
  domain {[j]: 0 <= m <= j < n}
  arg a: float64[n]
begin
  take([j]: a[j])
end
""", "'j' does not start at a constant"), ("""
kernel length
  domain {[j]: 0 <= j < n}
  arg a: float64[?]
begin
  take([j]: a[j])
end
""", "it is not proved to stay within the array"), ("""
kernel within
  domain {[j]: 0 <= j < 4}
  arg a: float64[4]
begin
  take([j]: a[j])  {inames=j}
end
""", "the call is within 'j'"), ("""
kernel barrier
  domain {[i, j]: 0 <= i, j < 4}
  temp t: float64[4] {space=private}
  tag i: l.0
  option seq_dependencies
begin
  for i
    t[j] = i
    ... lbarrier
    take(t)
  end
end
""", "cannot pass 't' to an external function, because it lives across a barrier")]:
    with raises(lm.CompileError, message):
        lm.compile(TAKE + text)
