"""Contractions for the matrix units, each with what NumPy makes of it in float64."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Arrays = dict[str, Any]
BOX = "{[i, j, k]: 0 <= i < n and 0 <= j < m and 0 <= k < l}"


def to_bfloat16(values: Any) -> Any:
    """The nearest values that `bfloat16` has, as `float32`."""
    bits = np.asarray(values, np.float32).view(np.uint32)
    is_odd = bits >> np.uint32(16) & np.uint32(1)
    return ((bits + np.uint32(0x7FFF) + is_odd) & np.uint32(0xFFFF0000)).view(np.float32)


@dataclass
class Case:
    """`arguments` has lines such as `a: int8[n, l]`. An argument is an input if `expect` takes it."""

    name: str
    arguments: str
    body: str
    expect: Callable[..., Arrays]
    domain: str = BOX
    options: str = ""
    tolerance: float = 1e-5

    def get_source(self) -> str:
        declarations = "".join(f"  arg {line.strip()}\n" for line in self.arguments.split(";"))
        domains = "".join(f"  domain {line.strip()}\n" for line in self.domain.split(";"))
        body = "".join(f"  {line.strip()}\n" for line in self.body.split(";"))
        return f"kernel {self.name}\n{domains}{declarations}begin\n{body}end\n"

    def get_flag(self, options: str = "") -> str:
        return f"--use-matrix-units=rows=i columns=j {self.options} {options}".strip()

    def get_scalars(self, sizes: dict[str, int]) -> dict[str, int]:
        return {name: size for name, size in sizes.items() if re.search(rf"\b{name}\b", self.domain)}

    def make_arguments(self, sizes: dict[str, int]) -> Arrays:
        """Random values for all arguments, the outputs too."""
        random = np.random.default_rng(sum(sizes.values()))
        arguments: Arrays = {}
        for name, dtype, axes in re.findall(r"(\w+): (\w+)(?:\[(.*?)\])?", self.arguments):
            shape = tuple(eval(axis, {}, sizes) for axis in axes.split(",") if axis)
            if name == "row":
                values = random.integers(0, sizes["n"], shape)
            else:
                values = random.integers(-128, 128, shape) if "int" in dtype else random.random(shape) - 0.4
            arguments[name] = (to_bfloat16(values) if dtype == "bfloat16" else np.asarray(values).astype(dtype))[()]
        return arguments

    def check(self, before: Arrays, after: Arrays) -> None:
        wanted = self.expect.__code__.co_varnames[:self.expect.__code__.co_argcount]
        for name, right in self.expect(**{name: np.asarray(before[name], np.float64) for name in wanted}).items():
            error = np.abs(np.asarray(after[name], np.float64) - right).max() / max(np.abs(right).max(), 1)
            assert error <= self.tolerance, f"{self.name}: '{name}' is off by {error:.1e}"


def product(dtype: str, layout: str, result: str = "float32", options: str = "", tolerance: float = 1e-5) -> Case:
    """`layout` has a letter for each operand: `t` if it is transposed, and else `n`."""
    a, b = ("k, i" if layout[0] == "t" else "i, k"), ("j, k" if layout[1] == "t" else "k, j")
    total = result if result in ("float64", "int32") else "float32"
    lengths = str.maketrans("ijk", "nml")
    return Case(f"{dtype}_{layout}", f"a: {dtype}[{a.translate(lengths)}]; b: {dtype}[{b.translate(lengths)}]; "
                f"c: {result}[n, m]", f"c[i, j] = sum(k, {total}(a[{a}]) * {total}(b[{b}]))",
                lambda a, b: {"c": (a.T if layout[0] == "t" else a) @ (b.T if layout[1] == "t" else b)},
                options=options, tolerance=tolerance)


def apply_layer(x: Any, w: Any, bias: Any) -> Arrays:
    h = np.maximum(x, 0) @ w.T + bias
    return {"y": np.tanh(h), "z": h.T + np.arange(len(x))}


def convolve(x: Any, w: Any) -> Arrays:
    padded = np.pad(x, ((1, 1), (0, 0)))
    return {"y": sum(padded[r:r + len(x)] @ w[r] for r in range(3))}


def in_parts(a: Any, b: Any) -> Arrays:
    return {"c": np.stack([a[:, first:first + 40] @ b[first:first + 40] for first in range(0, len(b), 40)])}


def attend(scores: Any, values: Any) -> Arrays:
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return {"c": weights @ values / weights.sum(-1, keepdims=True)}


def softmax(score: str, weight: str, value: str, result: str) -> str:
    inames = result.partition("[")[2].rstrip("]")
    return (f"score(key) := {score}; for {inames}; <> top = max(k, score(k)); "
            f"{result} = sum(k, float32({weight}(exp(score(k) - top))) * {value}) / sum(k, exp(score(k) - top)); end")


CASES = {case.name: case for case in [
    product("bfloat16", "nn", "bfloat16", tolerance=5e-3),
    product("bfloat16", "tt"),
    product("float16", "nt"),
    product("float16", "tn", "float16", tolerance=1e-3),
    product("float64", "nn", "float64", tolerance=1e-14),
    product("float64", "tt", "float64", tolerance=1e-14),
    product("int8", "nt", "int32", tolerance=0),
    product("int8", "tn", "int32", tolerance=0),
    product("float32", "nn", options="tf32=true", tolerance=1e-3),
    Case("update", "alpha: float64; a: float64[n, l + 2]; b: float64[l + 2, m]; c: float64[n, m]",
         "c[i, j] = c[i, j] / 2 + sum(k, alpha * a[i, k + 2] * b[k + 1, j])",
         lambda alpha, a, b, c: {"c": c / 2 + alpha * a[:, 2:] @ b[1:-1]}, tolerance=1e-14),
    Case("half_sum", "s: float16[n]; a: float16[n, l]; b: float16[l, m]; c: float16[n, m]",
         "c[i, j] = sum(k, s[i] * a[i, k] * b[k, j])", lambda s, a, b: {"c": s[:, None] * (a @ b)}, tolerance=1e-3),
    Case("layer", "x: bfloat16[n, l]; w: bfloat16[m, l]; bias: bfloat16[m]; y: float32[n, m]; z: float32[m, n]",
         "<> h = sum(k, max(float32(x[i, k]), 0) * float32(w[j, k])) + bias[j]; y[i, j] = tanh(h); z[j, i] = h + i",
         apply_layer),
    Case("gated", "x: float16[n, l]; u: float16[l, m]; v: float16[l, m]; y: float32[n, m]",
         "y[i, j] = max(sum(k, float32(x[i, k]) * u[k, j]), 0) * sum(k, float32(x[i, k]) * v[k, j])",
         lambda x, u, v: {"y": np.maximum(x @ u, 0) * (x @ v)}),
    Case("two_lengths", "a: float16[n, l]; b: float16[l, m]; p: float16[n, 24]; q: float16[m, 24]; c: float32[n, m]",
         "c[i, j] = sum(k, float32(a[i, k]) * b[k, j]) - sum(r, float32(p[i, r]) * q[j, r])",
         lambda a, b, p, q: {"c": a @ b - p @ q.T}, f"{BOX}; {{[r]: 0 <= r < 24}}"),
    Case("difference", "a: float64[2, n, l]; b: float64[2, l, m]; c: float64[n, m]",
         "c[i, j] = sum(k, a[0, i, k] * b[0, k, j] - a[1, i, k] * b[1, k, j])",
         lambda a, b: {"c": a[0] @ b[0] - a[1] @ b[1]}, tolerance=1e-14),
    Case("heads", "q: bfloat16[2, n, 3, l]; r: bfloat16[2, m, l]; s: float32[2, 3, n, m]",
         "s[b, h, i, j] = sum(k, float32(q[b, i, h, k]) * r[b, j, k]) / 8",
         lambda q, r: {"s": q.transpose(0, 2, 1, 3) @ r.transpose(0, 2, 1)[:, None] / 8},
         f"{BOX}; {{[b, h]: 0 <= b < 2 and 0 <= h < 3}}"),
    Case("two_terms", "a: bfloat16[n, 3, l]; b: bfloat16[3, l, m]; c: float32[n, m]",
         "c[i, j] = sum([k, r], float32(a[i, r, k]) * b[r, k, j])",
         lambda a, b: {"c": np.tensordot(a, b)}, f"{BOX}; {{[r]: 0 <= r < 3}}"),
    Case("elements", "g: float64[3, n]; d: float64[3, 35, 35]; u: float64[n, 35]; c: float64[n, 35]",
         "c[i, j] = sum([r, k], g[r, i] * d[r, j, k] * u[i, k])",
         lambda g, d, u: {"c": sum(g[r][:, None] * (u @ d[r].T) for r in range(3))},
         "{[i, j, k, r]: 0 <= i < n and 0 <= j, k < 35 and 0 <= r < 3}", tolerance=1e-14),
    Case("quantized", "x: float32[n, l]; w: int8[m, l]; s: float32[m]; y: float32[n, m]",
         "y[i, j] = sum(k, float32(bfloat16(x[i, k])) * float32(w[j, k]) * s[j])",
         lambda x, w, s: {"y": to_bfloat16(x) @ w.T * s}),
    Case("gathered", "row: int32[n]; a: float16[n, l]; b: float16[l, m]; c: float32[n, m]",
         "c[i, j] = sum(k, float32(a[row[i], k]) * b[k, j])", lambda row, a, b: {"c": a[row.astype(int)] @ b}),
    Case("convolution", "x: float16[n, l]; w: float16[3, l, m]; y: float32[n, m]",
         "y[i, j] = sum([r, k], (float32(x[i + r - 1, k]) if i + r >= 1 and i + r <= n else 0) * w[r, k, j])",
         convolve, f"{BOX}; {{[r]: 0 <= r < 3}}"),
    Case("triangle", "a: float16[n, l]; c: float32[n, n]", "c[i, j] = sum(k, float32(a[i, k]) * a[j, k])",
         lambda a, c: {"c": np.where(np.tri(len(a)) > 0, a @ a.T, c)}, "{[i, j, k]: 0 <= j <= i < n and 0 <= k < l}"),
    Case("shifted", "a: float64[n + 3, l + 1]; b: float64[l + 1, m]; c: float64[n, m]",
         "c[i - 3, j + 5] = sum(k, a[i, k] * b[k, j + 5])", lambda a, b: {"c": a[3:, 2:] @ b[2:]},
         "{[i, j]: 3 <= i < n + 3 and -5 <= j < m - 5}; {[k]: 2 <= k <= l}", tolerance=1e-14),
    Case("parts", "a: float16[n, l]; b: float16[l, m]; c: float32[(l + 39) // 40, n, m]",
         "c[p, i, j] = sum(k, float32(a[i, 40 * p + k]) * b[40 * p + k, j])", in_parts,
         "{[p, i, j]: 0 <= i < n and 0 <= j < m and 0 <= 40 * p < l}; {[k]: 0 <= k < 40 and 40 * p + k < l}"),
    Case("attention", "q: bfloat16[2, n, 128]; r: bfloat16[2, l, 128]; v: bfloat16[2, l, 128]; c: float32[2, n, 128]",
         softmax("2 * sum(d, float32(q[h, i, d]) * r[h, key, d])", "bfloat16", "v[h, k, j]", "c[h, i, j]"),
         lambda q, r, v: attend(2 * q @ r.transpose(0, 2, 1), v),
         "{[h, i, j]: 0 <= h < 2 and 0 <= i < n and 0 <= j < 128}; {[k]: 0 <= k < l}; {[d]: 0 <= d < 128}",
         tolerance=3e-3),
    Case("masked", "q: float16[n, 35]; r: float16[35, l]; v: float16[50, l]; bias: float32[n, l]; c: float32[n, 50]",
         softmax("sum(d, float32(q[i, d]) * r[d, key]) + (bias[i, key] if key >= i or key == l - 1 else -INFINITY)",
                 "float16", "v[j, k]", "c[i, j]"),
         lambda q, r, v, bias: attend(q @ r + np.where(
             np.arange(r.shape[1]) >= np.minimum(np.arange(len(q)), r.shape[1] - 1)[:, None], bias, -np.inf), v.T),
         "{[i, j]: 0 <= i < n and 0 <= j < 50}; {[k]: 0 <= k < l}; {[d]: 0 <= d < 35}", tolerance=5e-4),
]}
