"""Calls on NumPy's arrays: sizes, outputs, layouts, scalars and what is refused."""

# RUN: %{python} %s

import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import loopy_mlir as lm
import numpy as np
from checks import raises, run_tests, same

PRODUCT = """
kernel product
  domain {[i, k]: 0 <= i < n and 0 <= k < m}
  assume m >= 1
  arg a: float64[n, m] {order=F}
  arg x: float64[m]
  arg y: float64[2*n + 1]
  arg scale: float32
begin
  y[2*i] = scale * sum(k, a[i, k] * x[k])
end
"""
product = lm.compile(PRODUCT, '--split-iname="iname=i inner-length=2 outer-tag=g.0"')
a, x = np.arange(12.0).reshape(3, 4), np.array([1.0, 2, 3, 4])


def spread(values, filler=0.0):
    result = np.full(2 * len(values) + 1, filler)
    result[:-1:2] = values
    return result


def test_masks():
    masked = np.ma.masked_less(x, 2)
    for arguments in {"x": masked, "scale": 1}, {"x": list(masked), "scale": 1}, {"x": x, "scale": np.ma.masked}:
        with raises(lm.ArgumentError, "has masked elements"):
            product(a=a, **arguments)
    same(product(a=a, x=np.ma.masked_less(x, 0), scale=1)["y"], spread(a @ x))


def test_output_that_overlaps_itself():
    with raises(lm.ArgumentError, "the kernel writes 'y', whose strides make its elements overlap"):
        product(a=a, x=x, scale=1, y=np.lib.stride_tricks.as_strided(np.zeros(1), (7,), (0,)))
    fill = lm.compile("kernel k\n domain {[i]: 0 <= i < 4}\n arg y: float64[4] {strides=step}\nbegin\n y[i] = i\nend")
    memory, step = np.zeros(4), np.int32([0])
    with raises(lm.ArgumentError, "the kernel writes 'y', whose strides make its elements overlap"):
        lm.library.open_library(fill.path).call(0, [(v.ctypes.data, v.nbytes) for v in (memory, step)], False,
                                                lm.library.Options())


def test_sizes_and_outputs():
    same(product(a=a, x=x, scale=2)["y"], spread(2 * a @ x))
    same(product(a=a[:0], x=x, scale=2, y=None)["y"], [0.0])
    y = np.full(7, 9.0)
    assert product(a=a, x=[1, 2, 3, 4], scale=np.float32(1), y=y, n=np.int64(3))["y"] is y
    same(y, spread(a @ x, 9.0))
    assert str(product.signature).startswith("product(a: float64[n, m], x: float64[m], y: float64[")


def test_other_layouts_are_copied():
    unaligned = np.zeros(33, np.uint8)[1:].view(np.float64)
    unaligned[:] = x
    for vector in (x[::-1].copy()[::-1], x.astype(">f8"), unaligned, np.repeat(x, 2)[::2]):
        same(product(a=np.asfortranarray(a), x=vector, scale=1)["y"], spread(a @ x))
    for whole in (np.full(14, 9.0), np.full(14, 9.0, ">f8")):
        product(a=a, x=np.broadcast_to(1.0, 4), scale=1, y=whole[::-2])
        same(whole[::-2].astype(float), spread(a.sum(1), 9.0))
        assert (whole[::2] == 9).all()


def test_wrong_arguments():
    good = {"a": a, "x": x, "scale": 1}
    frozen = np.zeros(7)
    frozen.flags.writeable = False
    shared = np.zeros(7)
    for change, words in [
            ({"x": None}, ["'x: float64[m]' is missing"]),
            ({"scael": 1}, ["no argument 'scael'", "did you mean 'scale'"]),
            ({"x": x[:3]}, ["'x' has shape [3]", "[m] = [4]", "m = 4 follows from 'a'"]),
            ({"x": a}, ["'x' has shape [3, 4]", "needs [m]"]),
            ({"n": 2}, ["'a' has shape [3, 4]", "[2, 4]"]),
            ({"x": np.float32(x)}, ["'x' has the type float32", "needs float64"]),
            ({"x": ["a"] * 4}, ["cannot convert 'x'"]),
            ({"scale": 1j}, ["'scale' must be a scalar of the type float32", "1j"]),
            ({"n": 3.0}, ["'n' must be a scalar of the type int32"]),
            ({"y": frozen}, ["'y', which is read-only"]),
            ({"y": [0.0] * 7}, ["must be an array, not list"]),
            ({"y": shared, "x": shared[:4]}, ["overlap"]),
            ({"a": a[:, :0], "x": x[:0]}, ["assumes", "m = 0"])]:
        with raises(lm.ArgumentError, *words):
            product(**good | change)


def test_run_time_strides_and_offsets():
    source = """
    kernel strided
      domain {[i, j]: 0 <= i < n and 0 <= j < m}
      arg a: float64[n, m] {strides=row:column, offset=start}
      arg b, c: float64[n, m] {strides=ld:1, offset=3}
    begin
      b[i, j] = a[i, j] + 1
      c[i, j] = 2 * a[i, j]
    end
    """
    kernel = lm.compile(source)
    big = np.arange(60.0).reshape(6, 10)
    for view in (big, big.T, big[1::2, 2:7], big[::-1, ::-3], big[:1], big[:0], np.broadcast_to(x, (3, 4))):
        same(kernel(a=view)["b"], view + 1)
    padded = kernel(a=a, ld=16, start=5)["c"]
    same(padded, 2 * a)
    assert padded.strides == (128, 8)
    with raises(lm.ArgumentError, "strides (2, 1) leave no room", "'b'"):
        kernel(a=a, ld=2)
    with raises(lm.ArgumentError, "offset of 'a' must be at least 8"):
        kernel(a=a[::-1], start=0)
    with raises(lm.ArgumentError, "'b' and 'c' overlap"):
        kernel(a=a, b=big[:3, :4], c=big[1:4, :4])


def test_sizes_that_do_not_follow():
    kernel = lm.compile("""
    kernel gather
      domain {[i]: 0 <= i < count}
      arg table: int16[?]
      arg keys: int32[2*count]
      arg got: int16[count]
      arg shift: uint8
    begin
      got[i] = table[keys[2*i]] + shift
    end
    """)
    table = np.int16([[5, 6], [7, 8]])
    same(kernel(table=table, keys=[3, 0, 1, 0], shift=200)["got"], [208, 206], np.int16)
    for arguments, words in [({"keys": [1], "shift": 0}, ["'count' is missing", "no single value", "equal 1"]),
                             ({"keys": [1, 1]}, ["'shift' is missing"]),
                             ({"keys": [1, 2**40], "shift": 0}, ["cannot convert 'keys'"]),
                             ({"keys": [1, 1], "shift": 256}, ["shift = 256 is out of the range of uint8"])]:
        with raises(lm.ArgumentError, *words):
            kernel(table=table, **arguments)


def test_scalars():
    kernel = lm.compile("""
    kernel scalars
      arg z: complex64
      arg half: float16
      arg brain: bfloat16
      arg flag: bool
      arg self: uint64
      arg boxed: float64[]
    begin
      total = z + half + brain + boxed if flag else 0
      next = self + 1
    end
    """)
    result = kernel(z=1 + 2j, half=0.5, brain=1.005, flag=True, self=2**63, boxed=4)
    same(result["total"], 6.5078125 + 2j)
    same(result["next"], 2**63 + 1, np.uint64)


def test_arrays_in_parts():
    source = """
    kernel swap
      domain {[d, i]: 0 <= d < 2 and 0 <= i < n}
      arg p, q: float64[2, n] {axes=AXES}
    begin
      q[d, i] = p[1 - d, i]
    end
    """
    p, q = np.empty(2, object), np.empty(2, object)
    p[:], q[:] = [x, -x], [np.zeros(4), np.zeros(4)]
    assert lm.compile(source.replace("AXES", "sep:C"))(p=p, q=q)["q"] is q
    same(np.stack(q), [-x, x])
    with raises(lm.ArgumentError, "'p' is given in parts"):
        lm.compile(source.replace("AXES", "C:sep"))(p=p)


def test_threads():
    serial = product.with_options(threads=1)
    with ThreadPoolExecutor(4) as pool:
        for scale, result in enumerate(pool.map(lambda scale: serial(a=a, x=x, scale=scale), range(40))):
            same(result["y"], spread(scale * a @ x))


def test_diagnostics():
    with raises(lm.CompileError, "kernel.knl:10:", "error: unknown function 'sun'", "y[2*i] = scale"):
        lm.compile(PRODUCT.replace("sum(k,", "sun(1,"))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "my product.knl")
        path.write_text(PRODUCT)
        with raises(lm.CompileError, f"{path}:2:", "'j'"):
            lm.compile(str(path), ["--split-iname=iname=j inner-length=2"])
    with raises(TypeError, "not int"):
        lm.compile(3)
    scatter = "kernel k\n domain {[i]: 0 <= i < n}\n arg to: int32\n arg y: int32[n]\n tag i: g.0\n"
    scatter += "begin\n y[to[i]] = i\nend"
    for _ in "miss", "hit":
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            lm.compile(scatter)
        assert [w.category for w in caught] == [lm.CompileWarning] and "kernel.knl:7" in str(caught[0].message)


def test_mlir_and_entry_points():
    text = "// Two kernels.\n" + "".join(f"""
    loopy.kernel @{name} {{
      %y = loopy.variable out : i32[]
      %set = loopy.instruction {{
        %value = arith.constant {value} : i32
        loopy.store %value, %y : i32
      }}
    }}""" for name, value in (("one", 1), ("two", 2)))
    same(lm.compile(text, entrypoint="two")()["y"], 2, np.int32)
    with raises(lm.ArgumentError, "choose one of the kernels 'one', 'two'"):
        lm.compile(text)
    with raises(lm.ArgumentError, "no kernel 'tow'", "did you mean 'two'"):
        lm.compile(text, entrypoint="tow")


run_tests(globals())
