"""Kernels in a process that forks, starts threads and drops them."""

# RUN: %{python} %s threads
# RUN: %{python} %s fork
# RUN: %{python} %s drop

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import loopy_mlir as lm
import numpy as np
from checks import raises, run_tests, same

x = np.arange(64.0)


def adder(number, target):
    source = f"kernel k\n domain {{[i]: 0 <= i < n}}\n arg x: float64\n tag i: g.0\nbegin\n y[i] = x[i] + {number}\nend"
    return lm.compile(source, target=target).with_options(threads=2)


def in_child(work):
    if (child := os.fork()) == 0:
        signal.alarm(120)
        work()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def test_first_calls_from_threads():
    kernels = [adder(number, "opencl") for number in range(2)]
    with ThreadPoolExecutor(2) as pool:
        for number, y in enumerate(pool.map(lambda kernel: kernel(x=x)["y"], kernels)):
            same(y, x + number)


def test_fork_after_a_parallel_call():
    for target in "openmp", "cpu":
        kernel = adder(1, target)
        same(kernel(x=x)["y"], x + 1)
        in_child(lambda kernel=kernel: same(kernel(x=x)["y"], x + 1))
        same(kernel(x=x)["y"], x + 1)
    in_child(lambda: same(adder(2, "cpu")(x=x)["y"], x + 2))


def test_fork_after_a_device_call():
    def refuse(kernel):
        with raises(lm.DeviceError, "forked", "spawn"):
            kernel(x=x)

    for target in "vulkan", "opencl":
        kernel = adder(1, target)
        kernel(x=x)
        in_child(lambda kernel=kernel: refuse(kernel))
    in_child(lambda: refuse(adder(2, "opencl")))


def test_dropped_kernels_free_their_device():
    counts = []
    for number in range(4):
        kept = adder(number, "vulkan")
        same(adder(number, "vulkan")(x=x)["y"], x + number)
        same(kept(x=x)["y"], x + number)
        counts.append(len(os.listdir("/proc/self/task")))
    assert counts[-1] <= counts[0] + 1, counts


run_tests(globals())
