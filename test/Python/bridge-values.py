"""Where Python loopy's meaning is not the obvious one, the bridge gives Python loopy's."""

# REQUIRES: python-loopy
# RUN: %{peer} -W ignore %s

import loopy as lp
import loopy_mlir as lm
import numpy as np
from checks import raises, run_tests, same
from loopy.target.opencl import vec
from loopy.version import LOOPY_USE_LANGUAGE_VERSION_2018_2  # noqa: F401

LINE = "{[i]: 0 <= i < n}"
ten = np.arange(10, 20, dtype=np.int32)


def make(*arguments, **options):
    return lp.make_kernel(*arguments, target=lp.OpenCLTarget(), **options)


def test_arithmetic_is_that_of_c():
    unit = make(LINE, """
        half(v) := v/2
        halves[i] = 2*half(a[i])
        exact[i] = 2*half(a[i])
        squares[i] = b[i]*b[i]
        narrow[i] = b[i]*b[i]
        shifted[i] = a[i] << (a[i] + 28)
        size[i] = abs(-a[i])
        """, [lp.GlobalArg("halves, squares", np.int32, "n"), ...])
    results = lm.compile(unit)(a=np.int32([5, 7]), b=np.uint8([200, 3]))
    for name, want in {"halves": np.int32([4, 6]), "exact": np.float64([5, 7]), "squares": np.int32([40000, 9]),
                       "narrow": np.uint8([64, 9]), "shifted": np.int32([10, 56]), "size": np.uint32([5, 7])}.items():
        same(results[name], want)


def test_truth_values_can_be_counted_in_opencl():
    unit = make(LINE, "<> count = sum(i, a[i] > 12)\n <> twice = 2*count\n y[0] = twice",
                [lp.GlobalArg("y", np.int32, 1), ...])
    same(lm.compile(unit)(a=ten)["y"], [14], np.int32)


def test_the_last_of_equal_extremes_wins():
    unit = make(LINE, "least, y = argmin(i, a[i], w[i])")
    same(lm.compile(unit)(a=np.float64([3, 1, 1, 2]), w=np.float64([1.5, 2.5, 3.5, 4.5]))["y"], 3.5)
    same(lm.compile(make(LINE, "y[0], y[1] = argmax(i, a[i], i)"))(a=np.int64([2**40, 1]))["y"], [2**40, 0])


def test_offsets_count_from_what_is_passed():
    unit = make("{[i, j]: 0 <= i, j < 2}", "y[i, j] = a[i] + 100*b[i, j]\n c[i] = 0",
                [lp.GlobalArg("a", np.int32, shape=None, offset="start"), lp.ValueArg("start", np.int32),
                 lp.GlobalArg("b", np.int32, shape=("n", 5), offset=3), lp.GlobalArg("c", np.int32, 10, offset=1), ...])
    kernel = lm.compile(unit)
    results = kernel(a=ten, start=8, b=ten.reshape(2, 5), c=ten.copy())
    same(results["y"], [[1318, 1418], [1819, 1919]], np.int32)
    same(results["c"], np.r_[10, 0, 0, ten[3:]], np.int32)
    with raises(lm.BoundsError, "access to 'a'"):
        kernel(a=ten, start=9, b=ten.reshape(2, 5))


def test_sizes_of_other_types():
    unit = make("{[i]: 0 <= i < 2}", "y[i] = a[i] + b[i]\n some = any(i, 256*b[i])",
                [lp.GlobalArg("a", np.int32, "n*m", offset="k"), lp.GlobalArg("b", np.int32, "k"),
                 lp.ValueArg("n", np.uint32), lp.ValueArg("m, k", np.int32), ...])
    results = lm.compile(lp.duplicate_inames(unit, "i", "writes:y"))(a=ten, b=ten[:3], n=2, m=5)
    same(results["y"], [23, 25], np.int32)
    same(results["some"], 1, np.int32)


def test_bounds_are_checked_whatever_the_options_say():
    unit = make("{[i]: 0 <= i < m}", "y[i + at] = i", [lp.GlobalArg("y", np.int32, shape="n"), ...])
    kernel = lm.compile(lp.set_options(unit, enforce_array_accesses_within_bounds="no_check"), dtypes={"at": "int32"})
    same(kernel(y=np.zeros(3, np.int32), m=2, at=1)["y"], [0, 0, 1], np.int32)
    with raises(lm.BoundsError, "access to 'y'"):
        kernel(y=np.zeros(3, np.int32), m=3, at=1)


def test_calls_as_transformations_leave_them():
    unit = make("{[i, k]: 0 <= i, k < 4}", "[i]: y[i] = triple([i]: x[i])\n [k]: z[2*(k//2) + k%2] = twice([k]: z[k])",
                [lp.GlobalArg("x, y, z", np.int32, shape=4)])
    unit = lp.merge([unit, *(lp.make_function("{[j]: 0 <= j < 4}", body, name=name, target=unit.target)
                             for name, body in [("triple", "b[j] = 3*a[j]"), ("twice", "x[j] = 2*x[j]")])])
    results = lm.compile(lp.pack_and_unpack_args_for_call(unit, "triple"))(x=ten[:4].copy(), z=ten[:4].copy())
    same(results["y"] + results["z"], 5 * ten[:4])


def test_unordered_updates_and_lists_of_parts():
    unit = make("{[i, k]: 0 <= i < 10 and 0 <= k < 2}", """
        <int32> s = 0 {id=zero}
        s = s + a[i] {id=u, dep=zero}
        s = s + 2*a[i] {id=v, dep=zero}
        y[k, 0] = s + k {dep=u:v}
        """, [lp.GlobalArg("y", np.int32, shape=(2, 1), dim_tags="sep, C"), ...])
    parts = [np.zeros(1, np.int32), np.zeros(1, np.int32)]
    assert lm.compile(unit)(a=ten, y=parts)["y"] is parts
    same(np.array(parts), [[435], [436]], np.int32)


def test_vectors():
    unit = make("{[i, j, d]: 0 <= i, j < n and 0 <= d < 3}", """
        <> scaled = 2*a[i] + by
        y[i] = sqrt(scaled)
        length[i] = dot(scaled, make_float3(1, 1, 0.5)) + scaled.z
        total = sum(j, a[j])
        padded[i, d] = indexof_vec(padded[i, d])
        """, [lp.ValueArg("by", vec.float3),
              lp.GlobalArg("padded", np.int32, "n, 3", dim_tags="C, vec", is_input=False, is_output=True), ...])
    flat = np.arange(20, dtype=np.float32).reshape(5, 4)
    results = lm.compile(unit)(a=flat.view(vec.float3)[:, 0], by=np.float32([1, 2, 3, 0]).view(vec.float3)[0])
    scaled = 2 * flat[:, :3] + np.float32([1, 2, 3])
    assert results["y"].dtype == results["total"].dtype == vec.float3 and results["padded"].strides == (16, 4)
    same(results["y"].view(np.float32).reshape(5, 4)[:, :3], np.sqrt(scaled))
    same(results["padded"], flat[:, :3], np.int32)
    same(results["length"], scaled @ np.float32([1, 1, 1.5]))
    same(results["total"]["y"], flat[:, 1].sum())


def test_structures():
    inner = np.dtype([("z", np.complex128), ("flag", np.bool_)], align=True)
    particle = np.dtype([("kind", np.int16), ("mass", np.float64), ("inner", inner), ("at", vec.float2)], align=True)
    unit = make(LINE, """
        for i
          <> old = a[i]
          b[i] = old
          b[i].mass = -old.mass * old.kind
          b[i].at = old.at * 2
          y[i] = old.inner.z if old.inner.flag else 0
        end
        """, seq_dependencies=True)
    a = np.zeros(3, particle)
    a["kind"], a["mass"], a["at"]["y"] = [-1, 2, 3], [0.1, 0.2, 0.3], [4, 5, 6]
    a["inner"]["z"], a["inner"]["flag"] = [1j, 2 - 3j, 3], [True, True, False]
    results = lm.compile(unit)(a=a)
    assert (results["b"][["kind", "inner"]] == a[["kind", "inner"]]).all()
    same(results["b"]["mass"], -a["mass"] * a["kind"])
    same(results["b"]["at"]["y"], 2 * a["at"]["y"])
    same(results["y"], [1j, 2 - 3j, 0])


run_tests(globals())
