"""What the checks let pass for the sake of Python loopy's kernels, and what they still refuse."""

# RUN: %{python} %s

import loopy_mlir as lm
import numpy as np
from checks import raises, same

x = np.int32([1, 2, 3, 4])

WINDOW = """
kernel window
  domain {[i]: 0 <= i < m}
  arg x: int32[n]
  arg at: int32
  option unchecked=overruns
begin
  y[i] = x[i + at]
end
"""
window = lm.compile(WINDOW)
same(window(x=x, m=2, at=2)["y"], x[2:])
with raises(lm.BoundsError, "access to 'x' is out of bounds in instruction"):
    window(x=x, m=2, at=3)
with raises(lm.CompileError, "access to 'x' is out of bounds"):
    lm.compile(WINDOW.replace("i + at", "i + n"))

SHORT = """
kernel short
  domain {[i]: 0 <= i < m}
  domain {[j]: 0 <= j < 4}
  arg x: int32[4]
  assume m <= 4
  temp t: int32[4]
  option unchecked=overruns
begin
  t[i] = x[i]
  y[j] = t[j]
end
"""
same(lm.compile(SHORT)(x=x, m=4)["y"], x)
same(lm.compile(SHORT)(x=x, m=2)["y"], [1, 2, 0, 0], np.int32)
for text in SHORT.replace("m <= 4", "m <= 3"), SHORT.replace("overruns", "lengths"):
    with raises(lm.CompileError, "nothing has written the temporary 't'"):
        lm.compile(text)

UNSIZED = WINDOW.replace("[n]", "[?]")
with raises(lm.BoundsError, "access to 'x'"):
    lm.compile(UNSIZED)(x=x[:2], m=2, at=2)
same(lm.compile(UNSIZED.replace("overruns", "overruns:lengths"))(x=x[:2], m=2, at=2)["y"], x[2:])

UPDATES = """
kernel updates
  domain {[i]: 0 <= i < n}
  arg x: int32[n]
  arg y: int32[1]
  option unchecked=updates
begin
  y[0] += x[i]
  y[0] += 2*x[i]
end
"""
same(lm.compile(UPDATES)(x=x, y=np.int32([0]))["y"], [30], np.int32)
with raises(lm.CompileError, "no dependency orders"):
    lm.compile(UPDATES.replace("+= 2", "*= 2"))

SHARED = """
kernel shared
  domain {[i]: 0 <= i < 4}
  arg x: int32[4]
  tag i: l.0
begin
  <> t[i] = 2*x[i]
  y[0] = t[3]  {inames=i}
end
"""
same(lm.compile(SHARED)(x=x)["y"], [8], np.int32)
with raises(lm.CompileError, "race on 'y'"):
    lm.compile(SHARED.replace("t[3]", "t[3 - i]"))
