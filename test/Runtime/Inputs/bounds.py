"""Calls the kernels of bounds.knl in each library that is named, within their arrays and beyond them."""

import sys
from functools import partial

import loopy_mlir as lm
import numpy as np
from checks import raises, same

N = 70
ramp = np.arange(N)


def check(path):
    kernel = partial(lm.load, path)

    def fails(name, array, *words, **arguments):
        with raises(lm.BoundsError, f"access to '{array}' is out of bounds", f"of kernel '{name}' at line", *words):
            kernel(name)(**arguments)

    def spoil(values, value):
        values = values.copy()
        values[N // 2] = value
        return values

    x, p = np.complex64(ramp * 1j), ramp[::-1].copy()
    for wrong in N, -1, 2**32, -2**63:
        fails("gather", "x", "instruction 'fetch'", "line 7", x=x, p=spoil(p, wrong))
    fails("gather", "x", x=x[:0], p=0 * p)
    same(kernel("gather")(x=x, p=p)["y"], x[::-1])

    # Nothing beside the array is written.
    p, memory = np.int32(p), np.zeros((N + 2, 3), np.float32)
    for wrong in N, -1:
        fails("scatter", "y", y=memory[1:-1], p=spoil(p, wrong))
    assert not memory[[0, -1]].any()
    same(kernel("scatter")(p=p, m=N)["y"], [[1, 0, 2]] * N, np.float32)

    y, z = np.zeros((2, 8), np.int32)
    with raises(lm.BoundsError, "of kernel 'histogram'"):
        kernel("histogram")(p=spoil(p % 7, 7), y=y[:7], z=z[:7])
    assert y[7] == z[7] == 0
    result = kernel("histogram")(p=p % 7, y=0 * y[:7], z=0 * z[:7])
    same(result["y"], [10] * 7, np.int32)
    same(result["z"], [1023] * 7, np.int32)

    # A loop's range is checked once. An empty one may lie anywhere.
    x, starts = np.float32(ramp), np.int32(np.arange(N + 1))
    same(kernel("rows")(starts=starts, x=x)["y"], x)
    same(kernel("rows")(starts=np.int32([900, 900, -5, -5]), x=x)["y"], [0, 0, 0], np.float32)
    fails("rows", "x", starts=starts + 1, x=x)
    fails("rows", "x", starts=starts - 1, x=x)

    same(kernel("flat")(x=x, n=10, m=7, step=7)["y"], x.reshape(10, 7))
    for step in 8, -1, 2**62:
        fails("flat", "x", x=x[:35], n=5, m=7, step=step)

    same(kernel("open")(scale=1, x=np.complex64(ramp), n=N - 1)["y"], ramp[1:], np.complex64)
    fails("open", "x", scale=1, x=np.complex64(ramp), n=N)

    # Only the lanes in the domain count.
    same(kernel("lanes")(x=x[:6], p=np.int32([0, 4]), count=6)["y"], x[:6])
    with raises(lm.BoundsError, "of kernel 'lanes'"):
        kernel("lanes")(x=x[:6], y=memory[0:3].reshape(-1)[:6], p=np.int32([0, 4]), count=7)

    same(kernel("private")(p=np.uint32([3, 77, 2]))["y"], [9, -1, 4], np.int32)
    fails("private", "table", p=spoil(np.uint32(ramp % 4), 2**31))


for library in sys.argv[1:]:
    print(library, flush=True)
    check(library)
