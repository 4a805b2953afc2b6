# A sign-extended value compares with constants as it should, on lavapipe too.
# RUN: %python %s

import kernels
import numpy as np

tests = [f"int64({value}) {order} {bound}" for value in ("n", "x[0]") for order in ("<", "<=", ">", ">=")
         for bound in (1, 0, -2)]
body = "".join(f"y[{at}] = 5 if {test} else 9\n" for at, test in enumerate(tests))
source = f"kernel compare\narg n: int32\narg x: int32[1]\narg y: int32[{len(tests)}]\nbegin\n{body}end\n"
for n in (-3, 0, 2):
    want = [5 if eval(test, {"int64": int, "n": n, "x": [n]}) else 9 for test in tests]
    kernels.expect(kernels.run(source, target="vulkan", n=n, x=np.int32([n])), y=want)
