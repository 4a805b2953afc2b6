"""A client's own C runs in its kernels, and a client that compiles C itself gets ours."""

# REQUIRES: python-loopy, gcc
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: %{peer} -W ignore %s

import ctypes
import re
import subprocess
import warnings

import loopy as lp
import loopy_mlir as lm
import numpy as np
import pymbolic.primitives as p
from checks import raises, run_tests, same
from loopy.codegen import generate_code_v2
from loopy.types import OpaqueType
from loopy.version import LOOPY_USE_LANGUAGE_VERSION_2018_2  # noqa: F401

LINE = "{[i]: 0 <= i < n}"
REAL, COMPLEX = lp.to_loopy_type(np.float64), lp.to_loopy_type(np.complex128)
x = np.random.default_rng(0).random(37) + 0.5
GRID = "--split-iname='iname=i inner-length=16 outer-tag=g.0 inner-tag=l.0'"


def mangle(kernel, name):
    return (lp.to_loopy_type(np.int32), name) if name == "ADD" else None


class AsGiven(lp.ScalarCallable):
    def with_types(self, types, table):
        return self.copy(name_in_target=self.name, arg_id_to_dtype=types), table


class Turn(lp.ScalarCallable):
    def with_types(self, types, table):
        return self.copy(name_in_target="turn", arg_id_to_dtype=type(types)({0: COMPLEX, -1: COMPLEX, -2: REAL})), table

    def generate_preambles(self, target):
        yield "turn", """
            #include <pyopencl-eval-tbl.cl>
            __constant double two = 2;
            inline cdouble_t turn(cdouble_t z, __private double *length) {
              *length = two * cdouble_abs(z);
              return cdouble_mul(z, cdouble_new(0, 1));
            }""" if isinstance(target, lp.OpenCLTarget) else """
            static double complex turn(double complex z, double *length) { *length = 2 * cabs(z); return z * I; }"""


def test_several_results():
    for target in lp.CTarget(), lp.OpenCLTarget():
        unit = lp.make_kernel(LINE, "y[i], r[i] = turn(z[i])", target=target)
        results = lm.compile(lp.register_callable(unit, "turn", Turn("turn")), GRID)(z=x + 2j)
        same(results["y"], 1j * x - 2)
        same(results["r"], 2 * abs(x + 2j))


def test_bessel_functions_and_symbols():
    unit = lp.make_kernel(LINE, "y[i] = ADD * x[i] * (bessel_jn(3, x[i]) * bessel_yn(2, x[i]) "
                          "- bessel_jn(2, x[i]) * bessel_yn(3, x[i]))",
                          [lp.GlobalArg("x, y", REAL, "n"), lp.ValueArg("n")],
                          target=lp.CWithGNULibcTarget(), symbol_manglers=[mangle], preambles=[("0", "#define ADD 3")])
    same(lm.compile(unit)(x=x)["y"], np.full(37, 6 / np.pi))


def test_snippets():
    unit = lp.make_kernel(LINE, [
        lp.CInstruction("i", "t = x[n - 1 - i]; /* not y */ if (t > 1) t = TWICE(t);", {"x"}, "t", id="first"),
        lp.CInstruction([("k", p.Variable("i") + 1)], "y[k - 1] = t + k;", {"t"}, "y[i]",
                        depends_on=frozenset({"first"}))],
        [lp.GlobalArg("x, y", REAL, "n"), lp.TemporaryVariable("t", REAL), ...],
        preambles=[("0", "#define TWICE(v) (2 * (v))")])
    want = np.where(x > 1, 2 * x, x)[::-1] + np.arange(1, 38)
    same(lm.compile(unit, "--auto-schedule")(x=x)["y"], want)
    same(lm.compile(lp.split_iname(unit, "i", 16, outer_tag="g.0", inner_tag="l.0"))(x=x)["y"], want)
    same(lm.compile(lp.split_iname(unit, "i", 4, inner_tag="ilp"))(x=x)["y"], want)
    with raises(lm.CompileError, "undeclared"):
        lm.compile(lp.make_kernel(LINE, [lp.CInstruction("i", "nothing = i;")]))


class Counter(lp.ScalarCallable):
    def with_types(self, types, table):
        return self.copy(name_in_target="count", arg_id_to_dtype=type(types)({-1: REAL})), table

    def generate_preambles(self, target):
        yield "1", "static double count(void) { static double calls; return calls++; }"


def test_a_function_with_state_is_called_in_order():
    def make(body):
        return lp.register_callable(lp.make_kernel(LINE, body), "count", Counter("count"))

    same(lm.compile(make("y[i] = count()"), "--auto-schedule")(n=300_000)["y"], np.arange(300_000.0))
    with raises(lm.UnsupportedError, "'count' may have effects"):
        lm.compile(make("y[i] = 1 + count()"))


class Backwards(AsGiven):
    def with_types(self, types, table):
        return super().with_types(type(types)({**types, -1: types[0]}), table)

    def with_descrs(self, shapes, table):
        return self.copy(arg_id_to_descr=shapes), table

    def emit_call_insn(self, insn, target, expression_to_code_mapper):
        places = [expression_to_code_mapper(part).expr for part in (*insn.assignees, *insn.expression.parameters)]
        return p.Variable("backwards")(*places, *self.arg_id_to_descr[0].shape), False

    def generate_preambles(self, target):
        yield "1", "void backwards(double *b, double *a, int n) { for (int k = 0; k < n; ++k) b[k] = a[n - 1 - k]; }"


def test_a_function_that_emits_its_call():
    unit = lp.make_kernel(LINE, "[i]: y[i] = reverse([i]: x[i])", [lp.GlobalArg("x, y", REAL, "n"), ...])
    same(lm.compile(lp.register_callable(unit, "reverse", Backwards("reverse")))(x=x)["y"], x[::-1])


MATRIX = """
    typedef struct matrix { double values[6][6]; } *Matrix;
    enum { SET, ADD };
    static void add_block(Matrix m, int n, const int *rows, const double *block, int mode) {
      for (int k = 0; k < n * n; ++k)
        m->values[rows[k / n]][rows[k % n]] = mode * m->values[rows[k / n]][rows[k % n]] + block[k];
    }"""


def make_assembly():
    unit = lp.make_kernel(["{[e]: start <= e < end}", "{[i, j, k, r, c]: 0 <= i, j, k, r, c < 2}"], """
        for e
          block[i, j] = scale * x[nodes[e, i]] * (1 + j) {id=fill}
          add_block(matrix, 2, [k]: nodes[e, k], [r, c]: block[r, c], ADD) {dep=fill}
        end
        """, [lp.ValueArg("start, end, unused", np.int32), lp.ValueArg("matrix", OpaqueType("Matrix")),
              lp.ValueArg("scale", np.float32), lp.GlobalArg("x", REAL, shape=None),
              lp.GlobalArg("nodes", np.int32, shape=(None, 2)), lp.TemporaryVariable("block", REAL, shape=(2, 2))],
        name="assemble", target=lp.CTarget(), symbol_manglers=[mangle], preambles=[("0", MATRIX)])
    nodes, want = np.int32([[k, k + 1] for k in range(5)]), np.zeros((6, 6))
    for pair in nodes[1:]:
        want[np.ix_(pair, pair)] += 0.5 * np.outer(x[pair], [1, 2])
    return lp.register_callable(unit, "add_block", AsGiven("add_block")), nodes, want


def test_arrays_and_opaque_arguments():
    (unit, nodes, want), matrix = make_assembly(), np.zeros((6, 6))
    lm.compile(unit, "--auto-schedule")(start=1, end=5, unused=0, matrix=ctypes.c_void_p(matrix.ctypes.data), scale=0.5,
                                        x=x, nodes=nodes)
    same(matrix, want)


def test_c_text():
    (unit, nodes, want), matrix = make_assembly(), np.zeros((6, 6))
    lm.install()
    texts = [generate(unit).device_code() for generate in (lp.generate_code_v2, generate_code_v2)]
    ours, theirs = (re.findall(r"\w+(?=[,)])", re.search(r"void assemble\(.*", text)[0]) for text in texts)
    assert ours == theirs and "Loopy MLIR" in texts[0] and not lm.fallbacks()
    subprocess.run(["gcc", "-xc", "-", "-Wall", "-Werror", "-O2", "-shared", "-fPIC", "-o", "assemble.so"],
                   input=texts[0], text=True, check=True)
    ctypes.CDLL("./assemble.so").assemble(1, 5, matrix.ctypes, ctypes.c_float(0.5), x.ctypes, nodes.ctypes)
    same(matrix, want)

    def make(*data, body="y[i] = i", target=None):
        return lp.make_kernel("{[i, j]: 0 <= i, j < 4}", body, [*data, ...], target=target or lp.CTarget())

    assert lp.generate_code_v2(unit).device_programs and "only device_code()" in lm.fallbacks()[0].reason
    assert "__kernel" in lp.generate_code_v2(make(target=lp.OpenCLTarget())).device_code() and len(lm.fallbacks()) == 1
    for unit, reason in [
            (make(target=lp.CTarget(fortran_abi=True)), "Fortran's convention"),
            (make(lp.TemporaryVariable("t", np.int32, (4,), lp.AddressSpace.GLOBAL), body="t[i] = i\n y[j] = t[j]"),
             "global temporary 't'"),
            (lp.tag_inames(make(lp.GlobalArg("y", np.int32, (4, 4), dim_tags="sep, C"), body="y[i, j] = 1"), "i:unr"),
             "axes of 'y'")]:
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            assert "Loopy MLIR" not in lp.generate_code_v2(unit).device_code()
        assert any(note.category is lm.FallbackWarning and reason in str(note.message) for note in said), reason
    for unit in lp.tag_inames(make(), "i:g.0"), make(body="y[i] = untyped[i]"):
        with raises(lp.LoopyError):
            lp.generate_code_v2(unit)
    with raises(NotImplementedError):
        lp.generate_code_v2(make(body="y[i] = i {id=a}\n ... gbarrier {id=b, dep=a}\n z[j] = y[j] {dep=b}"))
    lm.uninstall()


run_tests(globals())
