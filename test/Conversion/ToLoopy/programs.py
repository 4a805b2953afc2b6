# RUN: env PYTHONPATH=%source/python %python %s %S/Inputs %t
"""Whole functions give NumPy's values: unscheduled, in chains, op by op, and bufferized."""

import subprocess
import sys
from pathlib import Path

import loopy_mlir
import numpy as np

inputs, scratch = map(Path, sys.argv[1:3])
scratch.mkdir(exist_ok=True)
random = np.random.default_rng(0)


def real(*shape):
    return random.standard_normal(shape).astype(np.float32)


def softmax(x):
    grown = np.exp(x - x.max(-1, keepdims=True))
    return grown / grown.sum(-1, keepdims=True)


def awkward(length):
    """Rows with ties, NaN and infinities."""
    x = random.integers(0, 9, (5, length)).astype(np.float32)
    x[1, length // 2] = x[1, -1] = x[2] = np.nan
    x[3], x[4] = -np.inf, np.inf
    return x


def tensors(call):
    for n in (0, 1, 70):
        x, w, b = real(n, 33), real(33, 5), real(5)
        call("dense", [x, w, b], [softmax(x @ w + b)])
        x, y = real(n, 6), real(2, 6)
        padded = np.tile(np.arange(8.0), (2 * n + 3, 1))
        padded[1:, 2:] = np.concatenate([x, y, x])
        call("shapes", [x, y], [padded.reshape(-1, 2, 4), padded[:, 1:6:2].ravel(), x])
        x = real(n, 7)
        call("tiles", [x], [softmax(x)])
    for length in (1, 40, 3000):
        x, first = awkward(length), np.float32([3, 3, np.nan, 3, 3])
        call("extrema", [x, first], [np.maximum(x.max(1), first), np.fmin(np.fmin.reduce(x, 1), first)])
        last = [max(np.flatnonzero(row == np.fmin.reduce(row)), default=-1) for row in x]
        call("places", [x], [x.argmax(1), last])
    table, rows = real(6, 3), np.int32([5, 0, 2, 2])
    scaled = table[rows] * [2, -4, 1]
    call("lookups", [table, rows, 2.0], [scaled, table[rows][:, None], scaled[1, 1]])
    call("lookups", [table, rows + 1, 2.0], error="out of bounds")
    x, w, y = real(12), real(3), real(10)
    call("window", [x, w, y], [y + np.correlate(x, w)])
    call("window", [x[:11], w, y], error="")
    for steps in (0, 1, 4):
        now = before = x = real(9)
        for _ in range(steps):
            now, before = np.r_[now[0], now[:-2] + now[2:], now[-1]] - before, now
        call("recurrence", [x, steps], [now, before])
    for negates in (False, True):
        x = real(6)
        once = (x * x)[[2, 1, 2, 3, 4, 5]]
        call("updates", [x, 4, negates], [np.r_[once[:4], x[0]**2, once[5]], -once if negates else x, x[[0, 2]]**2])
    call("changing", [x], [1 + x * [3, 3, 2, 2, 1, 1]])
    call("half_defined", [x[:4]], [np.r_[2 * x[2:4], x[:2]]])


def memrefs(call):
    m = real(4, 8)
    call("blocks", [m], [np.c_[m[:, :4], m[:, 4:] + m[:, :4] @ m[:, :4]]])
    call("fills", [real(4), m[0, :4]], [np.full(4, 4), m[0, :4] + 3])
    x = real(300)
    call("spaces", [x, real(300)], [x + x * x])
    keys = random.integers(0, 4, 1000).astype(np.int32)
    call("histogram", [keys, np.zeros(4, np.int32), np.zeros(4, np.int32)],
         [np.bincount(keys), [np.flatnonzero(keys == k)[-1] for k in range(4)]])
    starts = np.int32([0, 3, 3, 90, 300])
    call("rows", [starts, x, real(4)], [[x[a:b].sum() for a, b in zip(starts, starts[1:], strict=False)]])
    for steps in (0, 1, 2, 5):
        want = (x := real(200)).copy()
        for _ in range(steps):
            want[1:-1] = np.correlate(want, [0.25, 0.5, 0.25])
        call("swaps", [x, steps], [want])


def tosa(call):
    for n in (1, 5):
        x, y = real(n, 6), real(n, 6)
        both = np.maximum(np.tanh(x + y - (x + y).max(1, keepdims=True)), x)
        call("residual", [x, y], [both.reshape(n, 2, 3).swapaxes(1, 2)])
        x, w, b = real(n, 6, 6, 2), real(3, 3, 2, 1), real(2)
        wide = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
        sums = b + sum(wide[:, i:i + 6, j:j + 6] * w[i, j, :, 0] for i in range(3) for j in range(3))
        call("pooled", [x, w, b], [(1 / (1 + np.exp(-sums))).reshape(n, 3, 2, 3, 2, 2).mean((2, 4))])
    call("residual", [real(2, 6), real(3, 6)], error="")
    x, at = real(2, 5, 3), random.integers(0, 5, (2, 4)).astype(np.int32)
    joined = np.concatenate([np.take_along_axis(x, at[:, ::-1, None], 1), x], 1)
    call("picked", [x, at], [joined[:, 2:8, 1:], joined.argmax(1)])


def check(cases, source, *options):
    library = scratch / f"{len(list(scratch.glob('*.so')))}.so"
    subprocess.run(["loopy-compile", source, *options, "-o", library], check=True)

    def call(name, arguments, wanted=(), error=None):
        given = {f"arg{k}": np.copy(value) if np.ndim(value) else value for k, value in enumerate(arguments)}
        try:
            outputs = loopy_mlir.load(library, name)(**given)
        except loopy_mlir.LoopyError as refusal:
            assert error is not None and error in str(refusal), (name, options, refusal)
            return
        assert error is None, (name, options)
        for have, want in zip(outputs.values(), wanted, strict=True):
            np.testing.assert_allclose(have, want, rtol=1e-4, atol=1e-5, err_msg=f"{name} {options}")

    cases(call)


lowered = scratch / "tosa.mlir"
subprocess.run(["mlir-opt", inputs / "tosa.mlir", "-o", lowered, "--pass-pipeline=builtin.module(func.func("
                "tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor,canonicalize))"], check=True)
CONVERT = "--convert-linalg-to-loopy"
for cases, source in [(tensors, inputs / "tensors.mlir"), (memrefs, inputs / "memrefs.mlir"), (tosa, lowered)]:
    check(cases, source)
    check(cases, source, CONVERT, "--auto-schedule")
    check(cases, source, CONVERT, "--target=vulkan")
    check(cases, source, f"{CONVERT}=chains=false", "--auto-schedule")
