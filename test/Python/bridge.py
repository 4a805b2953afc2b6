"""Kernels as the clients of Python loopy build them give NumPy's values."""

# REQUIRES: python-loopy, gcc
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: %{peer} -W ignore %s

from pathlib import Path

import loopy as lp
import loopy_mlir as lm
import numpy as np
import pymbolic.primitives as p
from checks import run_tests, same
from loopy.symbolic import TypeCast
from loopy.version import LOOPY_USE_LANGUAGE_VERSION_2018_2  # noqa: F401

random = np.random.default_rng(0)
x, matrix = random.random(7) + 0.5, random.random((7, 5))
LINE = "{[i]: 0 <= i < n}"


def test_transformed_with_open_types():
    unit = lp.make_kernel("{[i, j, k]: 0 <= i < n and 0 <= j < m and 0 <= k < l}",
                          "c[i, j] = alpha * sum(k, a[i, k] * b[k, j])", assumptions="n, m, l >= 1")
    unit = lp.split_iname(unit, "i", 4, outer_tag="g.0", inner_tag="l.1")
    unit = lp.split_iname(unit, "j", 4, outer_tag="g.1", inner_tag="l.0")
    unit = lp.split_iname(unit, "k", 4, slabs=(0, 1))
    unit = lp.add_prefetch(unit, "a", ["i_inner", "k_inner"], fetch_outer_inames="i_outer, j_outer, k_outer",
                           default_tag="l.auto")
    kernel = lm.compile(unit)
    for a in matrix, np.int32(10 * matrix):
        same(kernel(a=a, b=a.T, alpha=2)["c"], 2 * a @ a.T)
    counts = lm.stats(unit, dtypes=dict.fromkeys(["a", "b", "alpha"], np.float32))
    assert counts.memory.filter_by(variable="a").eval_and_sum({"n": 8, "m": 8, "l": 8}) == 128


def test_grouping_and_literals():
    a, b, k = p.Variable("a")[p.Variable("i")], p.Variable("b")[p.Variable("i")], p.Variable("k")[p.Variable("i")]
    formulas = [lambda a, b, k: a - (b - a) / (a * b) - -b, lambda a, b, k: (-a) ** 2 - a ** (b ** -1) + (a ** b) ** 2,
                lambda a, b, k: 3 * (k // 2) - (3 * k) // 2 + (-k) % 3 - (k % 4) * -5,
                lambda a, b, k: (k | 1) ^ (k & 6) << (k + 3 >> 1) & ~(k + 1),
                lambda a, b, k: a * np.complex128(1 - 2j) - 1e-3 * (a / b / 3)]
    trees = [formula(a, b, k) for formula in formulas] + [
        p.If(p.LogicalNot(p.LogicalOr((k.lt(0), k.gt(1).eq(a.gt(1))))), p.If(k.eq(0), a, b), p.Min((a, b, 1.0))),
        TypeCast(np.int8, 100 * k) + p.Max((k, np.int64(0))), p.If(k.lt(0), p.NaN(np.float64), -np.inf),
        p.CommonSubexpression(a + b) * p.Variable("M_SQRT2"), p.Variable("clamp")(a, 0.75, 1) * p.Variable("sinpi")(b)]
    unit = lp.make_kernel(LINE, [lp.Assignment(f"out{n}[i]", tree) for n, tree in enumerate(trees)],
                          [lp.GlobalArg(", ".join(["a", "b", "k", *(f"out{n}" for n in range(len(trees)))]), shape="n"),
                           lp.ValueArg("n")])
    a, b, k = x, x[::-1], np.arange(-3, 4, dtype=np.int32)
    wanted = [formula(a, b, k) for formula in formulas] + [
        np.where(~((k < 0) | ((k > 1) == (a > 1))), np.where(k == 0, a, b), np.minimum(np.minimum(a, b), 1)),
        (100 * k).astype(np.int8) + np.int64(np.maximum(k, 0)), np.where(k < 0, np.nan, -np.inf),
        (a + b) * 2**0.5, a.clip(0.75, 1) * np.sin(np.pi * b)]
    results = lm.compile(unit)(a=a, b=b, k=k)
    for n, want in enumerate(wanted):
        same(results[f"out{n}"], want)


def test_random_numbers():
    unit = lp.make_kernel(LINE, """
        <> key = make_uint2(i, 0)
        <> counter = make_uint4(0, 0, 0, 0)  {id=start, inames=i}
        <> words, counter = philox4x32(counter, key)  {id=first, dep=start}
        <> reals, <> later = philox4x32_f32(make_uint4(0, 0, 0, 0), key)
        out[i] = words.s3 + counter.x  {dep=first}
        real[i] = reals.s0
        """, target=lp.OpenCLTarget())
    results = lm.compile(unit)(n=1)
    same(results["out"], np.uint32([0x9B00DBD8 + 1]))
    same(results["real"], np.float32([0x6627E8D5 / 2**32]))


class Length(lp.library.reduction.SumReductionOperation):
    def __call__(self, dtype, operand1, operand2, callables_table, target):
        return p.Variable("sqrt")(operand1**2 + operand2**2), callables_table


def test_own_reduction_and_scan():
    unit = lp.make_kernel(LINE, [lp.Assignment("out[0]", lp.Reduction(Length(), ("i",), lp.symbolic.parse("x[i]")))])
    passes = ["--split-iname=iname=i inner-length=4 inner-tag=l.0", "--add-inames-for-unused-hw-axes"]
    same(lm.compile(unit, passes)(x=x)["out"], np.array([np.linalg.norm(x)]))
    unit = lp.make_kernel("{[i, j]: 0 <= i < n and 0 <= j <= i}", "y[i] = sum(j, x[j])")
    same(lm.compile(unit, ["--convert-to-scan", *passes])(x=x)["y"], x.cumsum())


def test_meaning_is_pythons():
    unit = lp.make_kernel("{[i, j]: 0 <= i < n and 0 <= j < i}", "y[i] = 1 + sum(j, x[j])",
                          [lp.GlobalArg("x, y", shape="n"), lp.ValueArg("n")])
    same(lm.compile(unit)(x=x, y=np.zeros(7))["y"], np.r_[0, 1 + x.cumsum()[:-1]])
    unit = lp.make_kernel(LINE, ["at(p) := x[p]", "old[i] = at(i)", "x[i] = 2"], [lp.GlobalArg("x", float, "n"), ...])
    kernel = unit.default_entrypoint
    bare = kernel.copy(instructions=[instruction.copy(depends_on=frozenset()) for instruction in kernel.instructions])
    for each in unit, unit.with_kernel(bare):
        same(lm.compile(each)(x=x.copy())["old"], np.full(7, 2.0))


def test_long_sum():
    total = p.Variable("a")
    for term in range(600):
        total = p.Sum((total, term))
    unit = lp.make_kernel("{:}", "out = a")
    kernel = unit.default_entrypoint
    unit = unit.with_kernel(kernel.copy(instructions=[kernel.instructions[0].copy(expression=total)]))
    same(lm.compile(unit)(a=1)["out"], 1 + sum(range(600)), np.int32)


def test_layouts():
    unit = lp.make_kernel("{[i, j, d]: 0 <= i < n and 0 <= j < m and 0 <= d < 2}", """
        out[i, j] = a[i, j] + flat[i*m + j] + w[j % 2, 1] + indexof(padded[i, j])
        parts[d, i] = (d + 1) * sum(j, padded[i, j]) {dup=i:j}
        """, [lp.GlobalArg("a", np.float64, shape="n, m", dim_tags="stride:auto, stride:auto", offset=lp.auto),
              lp.GlobalArg("flat", np.float64, shape=None), lp.GlobalArg("out", shape="n, m", order="F"),
              lp.ConstantArg("padded", np.float64, shape="n, m", strides="m + 3, 1"),
              lp.GlobalArg("parts", shape="2, n", dim_tags="sep, C"),
              lp.TemporaryVariable("w", initializer=np.array([[0, 0.5], [0, -0.25]]), read_only=True,
                                   shape=lp.auto, address_space=lp.AddressSpace.PRIVATE), ...])
    view = random.random((9, 20))[8:1:-1, ::4]
    i, j = np.indices((7, 5))
    for version in unit, lp.preprocess_kernel(unit):
        results = lm.compile(version)(a=view, flat=matrix, padded=matrix)
        same(results["out"], view + matrix + np.where(j % 2, -0.25, 0.5) + 8 * i + j)
        same(results["parts"], np.outer([1, 2], matrix.sum(1)))
        assert results["out"].flags.f_contiguous


def test_base_storage():
    temporaries = [lp.TemporaryVariable(name, np.float64, shape=7, base_storage="pool",
                                        address_space=lp.AddressSpace.PRIVATE) for name in "st"]
    domain = "{[i, j, k]: 0 <= i, j, k < 7}"
    packed = lp.make_kernel(domain, "s[i] = x[i]\n t[j] = 2*x[j]\n y[k] = s[6 - k] + t[k]", [*temporaries, ...])
    same(lm.compile(lp.allocate_temporaries_for_base_storage(packed, aliased=False))(x=x)["y"], x[::-1] + 2 * x)
    aliased = lp.make_kernel(domain, "s[i] = x[i] {id=put}\n y[k] = t[6 - k] {dep=put}", [*temporaries, ...])
    same(lm.compile(lp.allocate_temporaries_for_base_storage(aliased))(x=x)["y"], x[::-1])


def test_unknown_extents():
    unit = lp.make_kernel(LINE, "y[i] = a[i, 2]", [lp.GlobalArg("a", shape=None, dim_tags="stride:auto, stride:1"),
                                                   lp.GlobalArg("y", shape="n"), ...])
    same(lm.compile(unit)(a=matrix, n=7)["y"], matrix[:, 2])


def test_tuple_reductions():
    unit = lp.make_kernel("{[i, j]: 0 <= i, j < n}", """
        top, at = argmax(i, x[i], i)
        last, seen = reduce(segmented(sum), j, x[j], starts[j])
        """)
    unit = lp.add_dtypes(unit, {"x": np.float64, "starts": np.int32})
    for version in unit, lp.preprocess_kernel(unit):
        results = lm.compile(version)(x=x, starts=[1, 0, 0, 0, 1, 0, 0])
        assert (results["top"], results["at"], results["seen"]) == (x.max(), x.argmax(), 1)
        same(results["last"], x[4:].sum())


def test_priorities_and_options():
    unit = lp.make_kernel("{[i, j]: 0 <= i, j < 3}", """
        count[0] = count[0] + 1 {id=step, inames=i:j}
        order[i, j] = count[0] {dep=step}
        """)
    for nest, want in ("i, j", np.arange(1, 10).reshape(3, 3)), ("j, i", np.arange(1, 10).reshape(3, 3).T):
        same(lm.compile(lp.prioritize_loops(unit, nest))(count=np.zeros(1, np.int64))["order"], want)

    unit = lp.make_kernel(LINE, ["y[i] = x[i + k]", "y[i] = x[i + k]", lp.CInstruction([], "")],
                          [lp.GlobalArg("x", shape="m"), lp.GlobalArg("y", shape="n"), ...])
    unit = lp.set_options(unit, enforce_array_accesses_within_bounds="no_check",
                          enforce_variable_access_ordered="no_check")
    same(lm.compile(unit)(x=x, n=3, k=2)["y"], x[2:5])


def test_silenced_race():
    unit = lp.make_kernel(LINE, "found[0] = 1 {id=flag, if=x[i] > 1, inames=i}", silenced_warnings=["write_race(fl*)"])
    same(lm.compile(lp.tag_inames(unit, "i:g.0"))(x=x)["found"], [1], np.int32)


def test_saved_across_a_barrier():
    unit = lp.make_kernel(LINE, """
        for i
          <> t = x[n - 1 - i]
          ... gbarrier
          x[i] = t
        end
        """, [lp.GlobalArg("x", np.float64, shape="n"), ...], seq_dependencies=True)
    unit = lp.split_iname(unit, "i", 4, outer_tag="g.0", inner_tag="l.0")
    same(lm.compile(lp.save_and_reload_temporaries(unit))(x=x.copy())["x"], x[::-1])


def test_callees_take_types_from_their_calls():
    callee = lp.make_function("{[j]: 0 <= j < 5}", "v[j] = s * u[4 - j]", name="mirror")
    unit = lp.merge([callee, lp.make_kernel("{[i, j, k]: 0 <= i < n and 0 <= j, k < 5}", """
        [j]: b[i, j] = mirror(2, [j]: a[i, j])
        [k]: d[i, k] = mirror(i, [k]: c[k, i])
        """)])
    results = lm.compile(unit)(a=matrix, c=np.int64(9 * matrix.T))
    same(results["b"], 2 * matrix[:, ::-1])
    same(results["d"], np.arange(7)[:, None] * np.int64(9 * matrix[:, ::-1]))


class Cube(lp.ScalarCallable):
    def with_types(self, types, table):
        real = lp.to_loopy_type(np.float64)
        return self.copy(name_in_target="my_cube", arg_id_to_dtype=type(types)({0: real, -1: real})), table


def test_external_function():
    unit = lp.register_callable(lp.make_kernel(LINE, "y[i] = cube(x[i]) + cos(x[i])"), "cube", Cube("cube"))
    Path("cube.c").write_text("double my_cube(double x) { return x * x * x; }")
    same(lm.compile(unit, link=["cube.c"])(x=x)["y"], x**3 + np.cos(x))


def test_fortran():
    unit = lp.parse_fortran("""
      subroutine scale(a, n, factor)
        implicit none
        integer n, i
        real*8 a(n), factor
        do i = 1, n
          a(i) = a(i) * factor
        end do
      end

      subroutine scale_columns(a, n, m, by)
        implicit none
        integer n, m, j
        real*8 a(n, m), by
        do j = 1, m
          call scale(a(1:n, j), n, by)
        end do
      end

      subroutine smooth(a, b, n, m)
        implicit none
        integer n, m, i, j
        real*8 a(n, m), b(n, m), t
        do j = 1, m
          do i = 2, n - 1
            t = (a(i - 1, j) + a(i + 1, j)) * 0.5d0
            if (t .gt. 0.5d0 .and. j .ne. 2) then
              b(i, j) = sqrt(t)
            else
              b(i, j) = i / 2
              b(i, j) = b(i, j) - t**2
            end if
          end do
        end do
      end
    """)
    t = (matrix[:-2] + matrix[2:]) / 2
    i, j = np.indices(t.shape) + np.array([2, 1])[:, None, None]
    want = np.pad(np.where((t > 0.5) & (j != 2), np.sqrt(t), -t**2 + i // 2), [(1, 1), (0, 0)])
    same(lm.compile(unit, entrypoint="smooth")(a=matrix, b=0 * matrix)["b"], want)
    same(lm.compile(unit, entrypoint="scale_columns")(a=matrix.copy(), by=2)["a"], 2 * matrix)
    split = lm.compile(unit, ["--split-iname=iname=i inner-length=4"], entrypoint="scale")
    same(split(a=x.copy(), factor=3)["a"], 3 * x)


run_tests(globals())
