"""What has no equivalent is refused by name."""

# REQUIRES: python-loopy
# RUN: %{peer} -W ignore %s

import loopy as lp
import loopy_mlir as lm
import numpy as np
import pymbolic.primitives as p
from checks import raises
from loopy.library.reduction import SumReductionOperation
from loopy.version import LOOPY_USE_LANGUAGE_VERSION_2018_2  # noqa: F401

REAL, PAIR = lp.to_loopy_type(np.float64), np.dtype("f4, f4")


def make(body="y[i] = x[i]", *data, x=None):
    x = x or lp.GlobalArg("x", REAL, shape=4)
    return lp.make_kernel("{[i, j]: 0 <= i, j < 4}", body, [x, *data, ...], name="k")


def assigning(expression):
    kernel = make().default_entrypoint
    return kernel.copy(instructions=[kernel.instructions[0].copy(expression=expression)])


def calling(function, body="y[i] = f(x[i])"):
    return lp.register_callable(make(body), "f", function)


def needs_generator(info):
    yield "0", info.codegen_state.kernel.name


class Emitting(lp.ScalarCallable):
    def emit_call(self, *arguments):
        raise NotImplementedError


class Median(SumReductionOperation):
    def neutral_element(self, dtype, callables_table, target):
        return (0, 0), callables_table


class Fancy(lp.kernel.data.InameImplementationTag):
    pass


overloaded = calling(lp.ScalarCallable("f", {-1: REAL, 0: REAL}), "y[i] = f(x[i]) + g(i)")
overloaded = lp.register_callable(
    overloaded, "g", lp.ScalarCallable("g", {-1: REAL, 0: lp.to_loopy_type(np.int32)}, name_in_target="f"))
hidden = assigning(p.Min((1, 2))).copy(substitutions={"minimum": lp.SubstitutionRule("minimum", (), 0)})

for unit, *words in [
        (make([lp.CInstruction("i", "return;", id="raw")]), "kernel 'k': instruction 'raw'", "cannot leave"),
        (make([lp.CInstruction("i", "x[i] = 1;", assignees="x[i]")], x=lp.GlobalArg("x", REAL, shape=4, offset=1)),
         "'x', which has an offset"),
        (make([lp.CInstruction("i", "(void)x;")], x=lp.GlobalArg("x", np.float16, shape=4)), "type float16"),
        (make(x=lp.ImageArg("x", np.float32, shape=(4,))), "image 'x'"),
        (make("y[i] = x[i] < 1", x=lp.GlobalArg("x", PAIR, shape=4)), "where a number is needed"),
        (make(x=lp.GlobalArg("x", np.dtype("f4, (2,)f4"), shape=4)), "of 'x.f1'"),
        (make(x=lp.GlobalArg("x", PAIR, shape=(4,), dim_tags="sep")), "'x' needs a shape and strides"),
        (make(["t = x[i]", "y[i] = t.f0"], lp.TemporaryVariable("t", PAIR, base_storage="pool"),
              x=lp.GlobalArg("x", PAIR, shape=4)), "'t' cannot have a base storage"),
        (make(x=lp.GlobalArg("x", np.longdouble, shape=4)), "type float128 of 'x'"),
        (make(x=lp.ArrayArg("x", REAL, shape=4, address_space=lp.AddressSpace.LOCAL)), "'x' in local memory"),
        (make("y[i] = t[i]", lp.TemporaryVariable("t", REAL, shape=4, base_storage="x")), "argument 'x'"),
        (make("y[i] = 1", lp.ValueArg("elif", REAL)), "name 'elif' is reserved"),
        (assigning(p.Lookup(p.Variable("x")[0], "field")), "kernel 'k'", "Lookup"),
        (assigning(lp.symbolic.LocalHardwareAxisIndex(0)), "LocalHardwareAxisIndex"),
        (assigning(p.Variable("MY_MACRO")), "'MY_MACRO' is no variable"),
        (assigning(lp.Reduction(Median(), ("j",), 1)), "reduction Median"),
        (calling(Emitting("f", {-1: REAL, 0: REAL})), "function 'f' cannot emit its call"),
        (calling(lp.ScalarCallable("f", {0: REAL})), "'f' has no types for its arguments and its result"),
        (lp.register_preamble_generators(calling(lp.ScalarCallable("f", {-1: REAL, 0: REAL})), [needs_generator]),
         "a preamble cannot be made"),
        (overloaded, "'f' is overloaded"),
        (hidden, "rule 'minimum' hides"),
        (make("y[i] = indexof(x[i])", x=lp.GlobalArg("x", REAL, shape=4, offset=lp.auto)), "indexof", "'x'"),
        (lp.tag_inames(make(), {"i": Fancy()}), "iname tag Fancy")]:
    with raises(lm.UnsupportedError, *words):
        lm.compile(unit)

with raises(lm.CompileError, "k.knl:", "unknown function 'bessel'", "bessel(x[i])"):
    lm.compile(make("y[i] = bessel(x[i])"))
with raises(lm.CompileError, "cannot specialize 'f'"):
    lm.compile(calling(lp.ScalarCallable("f")))
with raises(lm.CompileError, "race on 'y'"):
    lm.compile(lp.tag_inames(make("y[0] = x[i]"), "i:g.0"))
with raises(lm.ArgumentError, "choose a kernel with entrypoint=", "'f', 'g'"):
    lm.compile(lp.merge([lp.make_function("{:}", "y = 1", name=name) for name in "fg"]))
