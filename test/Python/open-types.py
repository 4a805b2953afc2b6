"""Types that the text leaves open come from the call."""

# RUN: %{python} %s

import loopy_mlir as lm
import numpy as np
from checks import raises, same

AXPY = """
kernel axpy
  domain {[i]: 0 <= i < n}
  arg x: auto[n]
begin
  z[i] = alpha * x[i] + i
end
"""
axpy = lm.compile(AXPY)
x, ramp = np.float32([1, 2, 3]), np.arange(3)
same(axpy(alpha=0.5, x=x)["z"], 0.5 * x + ramp, np.float32)
same(axpy(alpha=np.float64(0.1), x=x)["z"], 0.1 * np.float64(x) + ramp)
same(axpy(alpha=2, x=np.int64(x))["z"], 2 * x + ramp, np.int64)
same(axpy(alpha=1j, x=x)["z"], 1j * x + ramp)
same(axpy(alpha=0.5, x=x, z=np.zeros(3, np.int8))["z"], [0, 2, 3], np.int8)
with raises(lm.ArgumentError, "the type of 'alpha' is open"):
    axpy(x=x)
with raises(lm.ArgumentError, "'x' has the type datetime64"):
    axpy(alpha=1, x=np.zeros(3, "M8[s]"))

fixed = lm.compile(AXPY, dtypes={"x": np.float32, "alpha": "float32"})
assert [argument.dtype for argument in fixed.signature.arguments] == ["float32", "float32", "int32", "float32"]
with raises(lm.ArgumentError, "'x' has the type float64"):
    fixed(alpha=1, x=np.float64(x))
with raises(lm.ArgumentError, "'alfa' is no argument with an open type", "did you mean 'alpha'"):
    lm.compile(AXPY, dtypes={"alfa": np.float32})

# An array that is updated in place takes its type from the call too, and not from what is written to it.
lm.compile("kernel twice\n domain {[i]: 0 <= i < n}\nbegin\n x[i] = 2 * x[i]\nend")(x=x)
same(x, [2, 4, 6], np.float32)
