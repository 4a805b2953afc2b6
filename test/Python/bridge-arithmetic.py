"""Random expressions of mixed types have the types and the values that Python loopy's C gives them.

The arguments are `c` or `opencl`, and seeds.
"""

# REQUIRES: python-loopy, gcc
# RUN: %{peer} -W ignore %s c 0

import random
import sys

import loopy as lp
import loopy_mlir as lm
import numpy as np
import pymbolic.primitives as p
from loopy.target.c.c_execution import CCompiler

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"]
REALS = ["float32", "float64"]
COUNT, i = 50, p.Variable("i")
# Python loopy defines only one of these in a file.
MAXIMA = "".join(f"static {kind}_t lpy_max_{kind}({kind}_t a, {kind}_t b) {{ return a > b ? a : b; }}\n"
                 for kind in INTEGERS)


def leaf(draw, kinds):
    """Never zero, also as an integer."""
    numbers = [2, 3, 7, -1, -5, 100, np.int64(3), np.uint8(9), np.uint32(5)]
    if "float32" in kinds:
        numbers += [1.1, 2.5, -1.5, np.float32(1.3), np.float64(1.7)]
    return draw.choice(numbers) if draw.random() < 0.3 else p.Variable(f"x_{draw.choice(kinds)}")[i]


def integer(draw, depth):
    """Python loopy's C has bit operations only where the result is an integer."""
    a, b = (integer(draw, depth - 1) if depth else leaf(draw, INTEGERS) for _ in "ab")
    return draw.choice([p.Sum((a, b)), p.Product((a, b)), p.BitwiseXor((a, b)), p.BitwiseNot(a), p.RightShift(a, 3),
                        p.LeftShift(a, 2), p.FloorDiv(a, leaf(draw, INTEGERS)), p.Remainder(a, leaf(draw, INTEGERS)),
                        p.Sum((a, p.Product((-1, b)))), lp.TypeCast(np.dtype(draw.choice(INTEGERS)), a)])


def number(draw, depth):
    kinds = draw.choice([INTEGERS, INTEGERS + REALS])
    a, b = (number(draw, depth - 1) if depth and draw.random() < 0.8 else leaf(draw, kinds) for _ in "ab")
    test = p.Comparison(p.Variable(f"x_{draw.choice(kinds)}")[i], "<", leaf(draw, kinds))
    return draw.choice([p.Sum((a, b)), p.Sum((a, p.Product((-1, b)))), p.Product((a, leaf(draw, kinds))), p.Sum((a, i)),
                        p.Quotient(a, leaf(draw, kinds)), p.If(test, a, b), p.Power(leaf(draw, kinds), 2),
                        p.Variable("max")(a, b) if sys.argv[1] == "c" else a,
                        p.Variable("twice")(a), p.Product((a, test))])


def compare(seed, run, target):
    draw = random.Random(seed)
    trees = [integer(draw, 1) if k % 3 == 0 else number(draw, 2) for k in range(COUNT)]
    stored = [draw.choice([None, np.int64] + [np.float32, np.float64] * (k % 3 != 0)) for k in range(COUNT)]
    inputs = {f"x_{kind}": (np.array([1, 3, 100, 127, 90, 7]) * [1, 1, 1, *[1 if "u" in kind else -1] * 3]
                            + 0.25 * ("f" in kind)).astype(kind)[draw.sample(range(6), 6)] for kind in INTEGERS + REALS}
    unit = lp.make_kernel(
        "{[i]: 0 <= i < 6}", ["twice(v) := 2*v", *(lp.Assignment(f"y{k}[i]", tree) for k, tree in enumerate(trees))],
        [*(lp.GlobalArg(name, value.dtype, 6) for name, value in inputs.items()),
         *(lp.GlobalArg(f"y{k}", dtype, 6) for k, dtype in enumerate(stored))],
        preambles=[("40_lpy_max", MAXIMA)] * isinstance(target, lp.CTarget),
        target=target, options=lp.Options(return_dict=True), lang_version=(2018, 2))
    ours, theirs = lm.compile(unit)(**inputs), run(unit, inputs)
    lines = [line for line in lm.export(unit).splitlines() if line.startswith("  y")]
    wrong = [f"{trees[k]}\n{line}\n{ours[name]!r}\n{theirs[name]!r}" for k, line in enumerate(lines)
             if ours[name := f"y{k}"].dtype != theirs[name].dtype or not np.allclose(
                 ours[name], theirs[name], 1e-5 * (ours[name].dtype.kind == "f"), 1e-4)]
    assert not wrong, f"seed {seed}:\n" + "\n\n".join(wrong)


for seed in map(int, sys.argv[2:]):
    if sys.argv[1] == "c":
        compiler = CCompiler(cflags=["-std=c99", "-O0", "-fwrapv", "-fPIC"])
        compare(seed, lambda unit, inputs: unit(**inputs)[1], lp.ExecutableCTarget(compiler))
    else:
        import pyopencl as cl
        queue = cl.CommandQueue(cl.create_some_context(interactive=False))
        compare(seed, lambda unit, inputs, queue=queue: unit(queue, **inputs)[1], lp.PyOpenCLTarget())
