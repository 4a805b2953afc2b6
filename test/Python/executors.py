"""After install(), the executors of Python loopy run our code, and behave as before."""

# REQUIRES: python-loopy, gcc
# RUN: %{peer} -W ignore %s
# RUN: %{peer} -W ignore %s --as-accelerator

import os
import sys
import warnings
from pathlib import Path

import loopy as lp
import loopy_mlir as lm
import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pyopencl.tools
from checks import raises, run_tests, same
from loopy.version import LOOPY_USE_LANGUAGE_VERSION_2018_2  # noqa: F401
from loopy_mlir.switch import programs

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
x = np.random.default_rng(0).random(40)
LINE = "{[i]: 0 <= i < n}"
lm.install()
if "--as-accelerator" in sys.argv:
    sys.argv.remove("--as-accelerator")
    from loopy_mlir.switch import opencl
    opencl.choose_place = opencl.Accelerator


def kernel(body, arguments=("...",), domain=LINE, **more):
    return lp.make_kernel(domain, body, list(arguments), **more)


twice = kernel("out[i] = 2*a[i]", default_offset=lp.auto).executor(context)


def falls_back(words, call):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        results = [call(), call()]
    assert [words in str(w.message) for w in seen if w.category is lm.FallbackWarning] == [True], seen
    assert words in lm.fallbacks()[-1].reason
    return results[-1]


def test_host_and_device_arrays():
    event, (out,) = twice(queue, a=cla.to_device(queue, x))
    assert out.events == [event]
    event.wait()
    same(out.get(), 2 * x)
    same(twice(queue, a=x)[1][0], 2 * x)
    same(twice(queue, a=cla.to_device(queue, x), out_host=True)[1][0], 2 * x)
    given = np.zeros(40, np.float32)
    assert twice(queue, a=x.astype(np.float32), out=given)[1][0] is given
    same(given, 2 * x, np.float32)
    assert twice(queue, a=cla.empty(queue, 0, np.float64))[1][0].shape == (0,)


def test_results_that_are_held_stay():
    outs = [twice(queue, a=cla.to_device(queue, x + i))[1][0] for i in range(80)]
    del outs[::2]
    more = [twice(queue, a=out)[1][0] for out in outs]
    for i, (out, last) in enumerate(zip(outs, more, strict=True)):
        same(out.get(), 2 * (x + 2 * i + 1))
        same(last.get(), 4 * (x + 2 * i + 1))


def test_return_dict_and_scalars():
    unit = kernel("p[i] = s*a[i] + k\nq[i] = z*a[i]", options=lp.Options(return_dict=True))
    _, results = unit(queue, a=x, s=np.float64(3), k=np.int8(-2), z=np.complex128(1 + 2j))
    same(results["p"], 3 * x - 2)
    same(results["q"], (1 + 2j) * x)


def test_views():
    both = cla.to_device(queue, x)
    twice(queue, a=both[20:30], out=both[5:15])
    same(both.get(), np.concatenate([x[:5], 2 * x[20:30], x[15:]]))
    strided = kernel("out[i] = a[i]", [lp.GlobalArg("a", None, shape="n", dim_tags="stride:auto", offset=lp.auto), ...])
    same(strided(queue, a=cla.to_device(queue, x)[3::4])[1][0].get(), x[3::4])
    ahead = kernel("out[i] = a[i + 1]", [lp.GlobalArg("a", None, shape=None, offset=lp.auto), ...])
    same(ahead(queue, a=cla.to_device(queue, x)[3:8], n=5)[1][0].get(), x[4:9])
    with raises(lm.BoundsError, "'a'"):
        ahead(queue, a=cla.to_device(queue, x)[35:], n=5)


def test_in_place():
    a = cla.to_device(queue, x)
    twice(queue, a=a[4:], out=a[4:])
    same(a.get(), np.concatenate([x[:4], 2 * x[4:]]))


def test_separate_arrays():
    unit = kernel("out[k, i] = out[k, i] + a[1 - k, i]", domain="{[k, i]: 0 <= k < 2 and 0 <= i < n}",
                  default_offset=lp.auto)
    unit = lp.tag_inames(lp.tag_array_axes(unit, "a,out", "sep,C"), "k:unr")
    a, outs = cla.to_device(queue, x), [cla.to_device(queue, x[:10] * i) for i in (1, 2)]
    _, results = unit(queue, a=[a[:10], a[25:35]], out=outs)
    assert all(result is out for result, out in zip(results, outs, strict=True))
    same(outs[0].get(), x[:10] + x[25:35])
    same(outs[1].get(), 3 * x[:10])


def test_allocators():
    pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
    for allocator in pool, cl.tools.SVMAllocator(context, queue=queue):
        _, (out,) = twice(queue, a=cla.to_device(queue, x, allocator=allocator)[2:], allocator=allocator)
        assert out.allocator is allocator
        same(out.get(), 2 * x[2:])


def test_events():
    for properties in 0, cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
        other, big = cl.CommandQueue(context, properties=properties), np.arange(2e6)
        a = cla.empty(queue, big.shape, big.dtype)
        copied = cl.enqueue_copy(queue, a.data, big, is_blocking=False)
        same(twice(other, a=a, wait_for=[copied])[1][0].get(), 2 * big)
    timed = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    event, _ = twice(timed, a=a)
    event.wait()
    assert event.profile.start < event.profile.end == event.get_profiling_info(cl.profiling_info.END)


def test_mistakes_get_python_loopys_errors():
    with raises(lp.LoopyError, "missing required array"):
        twice(queue)
    with raises(ValueError, "shape mismatch"):
        twice(queue, a=x, out=np.zeros(3))


def test_c_executor():
    unit = kernel("out[i] = sum(j, a[i, j])", domain="{[i, j]: 0 <= i < n and 0 <= j < m}",
                  target=lp.ExecutableCTarget())
    event, (out,) = unit.executor()(a=x.reshape(8, 5))
    assert event is None
    same(out, x.reshape(8, 5).sum(1))


def test_race():
    racy = lp.tag_inames(kernel("a[i + 1] = a[i]", silenced_warnings="write_race(other)"), "i:g.0")
    for kind in lm.CompileError, lp.LoopyError:
        with raises(kind, "race on 'a'"):
            racy(queue, a=x.copy())


def test_nothing_has_fallen_back():
    assert lm.fallbacks() == []


def test_fallback():
    run = lp.set_options(kernel("out[i] = 2*a[i]", name="traced"), trace_assignments=True).executor(context)
    same(falls_back("trace_assignments", lambda: run(queue, a=x[:1]))[1][0], 2 * x[:1])
    assert lm.fallbacks()[-1].kernel == "traced"


def test_calls_that_fall_back():
    even = kernel("out[i] = 2*a[i]", assumptions="n mod 2 = 0").executor(context)
    same(falls_back("assum", lambda: even(queue, a=x[:3]))[1][0], 2 * x[:3])
    same(even(queue, a=x)[1][0], 2 * x)
    gate, a = cl.UserEvent(context), cla.to_device(queue, x)
    _, (out,) = twice(queue, a=a, wait_for=[gate])
    gate.set_status(cl.command_execution_status.COMPLETE)
    same(out.get(), 2 * x)


def test_warm_start():
    def run(factor, dtype):
        same(kernel(f"out[i] = {factor}*a[i]")(queue, a=x.astype(dtype))[1][0], factor * x.astype(dtype))

    compiled, compile_ = [], programs.compile
    programs.compile = lambda *arguments, **more: compiled.append(0) or compile_(*arguments, **more)
    with lp.CacheMode(True):
        for factor, dtype, count in (3, "f8", 1), (3, "f8", 1), (3, "f4", 2), (5, "f8", 3), (3, "f4", 3):
            run(factor, dtype)
            assert len(compiled) == count
        for library in Path(os.environ["LOOPY_MLIR_CACHE"]).glob("*/kernel.so"):
            library.unlink()
        run(3, "f8")
    programs.compile = compile_
    assert len(compiled) == 4


def test_uninstall():
    unit = kernel("out[i] = a[i]")
    lm.install()
    lm.uninstall()
    assert type(unit.executor(context)).__module__.startswith("loopy.")
    lm.install()
    assert type(unit.executor(context)).__module__.startswith("loopy_mlir.")


run_tests(globals())
