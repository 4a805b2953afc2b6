# A data flow between many instructions goes through one, not through each pair.
# RUN: %python %s

import subprocess

import numpy as np
from kernels import expect, run


def kernel(name, statement):
    body = "\n".join(statement.format(j, 11 - j) for j in range(12))
    return f"kernel {name}\n domain {{[i]: 0 <= i < 3}}\n arg y: int32[3, 12]\nbegin\n{body}\nend\n"


source = kernel("use", "z[i, {}] = y[i, {}]") + kernel("make", "y[i, {0}] = i + {0}")
flags = ["--fuse-kernels=data-flow=y:1:0"]
fused = subprocess.run(["loopy-opt", *flags], input=source, text=True, stdout=subprocess.PIPE, check=True).stdout
assert fused.count("after(%y_written)") == 12, fused
y = np.arange(3)[:, None] + np.arange(12)
expect(run(source, flags, y=np.zeros((3, 12), np.int32)), y=y, z=y[:, ::-1])
