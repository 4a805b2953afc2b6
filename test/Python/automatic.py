"""schedule="auto" takes the sizes of the first call as hints."""

# RUN: %{python} %s

import loopy_mlir as lm
import numpy as np
from checks import raises, same

ROWS = """
kernel rows
  domain {[i, j]: 0 <= i < n and 0 <= j < m}
  arg a: int64[n, m]
begin
  s[i] = sum(j, a[i, j])
end
"""


def library_after(*shapes):
    rows = lm.compile(ROWS, schedule="auto")
    for shape in shapes:
        a = np.arange(np.prod(shape)).reshape(shape)
        same(rows(a=a)["s"], a.sum(1), np.int64)
    return rows.path


long_rows = library_after((3, 3000), (500, 2), (0, 0))
assert library_after((3, 4000)) == long_rows
assert library_after((500, 2), (3, 3000)) != long_rows
with raises(lm.ArgumentError, "'a' has shape"):
    lm.compile(ROWS, schedule="auto")(a=np.arange(3))
with raises(lm.ArgumentError, "schedule= takes 'auto' or None, not 'fast'"):
    lm.compile(ROWS, schedule="fast")
