#!/usr/bin/env python3
"""Shows how compile time and memory grow when a kernel holds ten times the work."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from cost import measure
from peers import add_common_options

GPU = ["--split-iname=iname=i inner-length=64 outer-tag=g.0 inner-tag=l.0"]
LINE = "domain {[i]: 0 <= i < n}"
Program = tuple[str, list[str]]


def kernel(declarations: Iterable[str], body: Iterable[str]) -> str:
    return "\n".join(["kernel big", *declarations, "begin", *body, "end", ""])


def instructions(count: int) -> Program:
    """One loop in which each temporary needs two earlier ones, and every tenth is stored."""
    body = ["for i", "<> t0 = x[i]", "<> t1 = 2*x[i]"]
    for k in range(2, count):
        if k % 10:
            body.append(f"<> t{k} = t{k - 1 - (k % 10 == 1)}*0.5 + t{k // 2 - (k // 2 % 10 == 0)}")
        else:
            body.append(f"y[{k // 10}, i] = t{k - 1}")
    return kernel(["domain {[i]: 0 <= i < n}", "arg x: float64"], [*body, "end"]), GPU


def nests(count: int) -> Program:
    """Loop nests with their own domains, each reading what the one before wrote."""
    domains = [f"domain {{[i{k}, j{k}]: 0 <= i{k} < n and 0 <= j{k} < m}}" for k in range(count)]
    body = [f"a{k + 1}[i{k}, j{k}] = 2*a{k}[i{k}, j{k}] + x[j{k}]" for k in range(count)]
    return kernel([*domains, "arg a0, x: float64"], body), []


def launches(count: int) -> Program:
    """Launches that pass a global temporary on, reversed."""
    declarations = ["domain {[i]: 0 <= i < n}", "arg x: float64[n]", "option seq_dependencies",
                    *(f"temp t{k}: float64[n] {{space=global}}" for k in range(count - 1))]
    names = ["x", *(f"t{k}" for k in range(count - 1)), "y"]
    body = [f"{after}[i] = {before}[n - 1 - i] + 1\n... gbarrier"
            for before, after in zip(names, names[1:], strict=False)]
    return kernel(declarations, body), GPU


def terms(count: int) -> Program:
    """One long sum."""
    total = " + ".join(f"{k + 0.5}*x[i + {k}]" for k in range(count))
    return kernel(["domain {[i]: 0 <= i < n}", "arg x: float64"], [f"y[i] = {total}"]), GPU


def polynomial(count: int) -> Program:
    """One long sum of few loads."""
    total = " + ".join(f"{k + 0.25}*(x[i] + {k})" for k in range(count))
    return kernel([LINE, "arg x: float64"], [f"y[i] = {total}"]), []


def unrolled(count: int) -> Program:
    """One long unrolled reduction."""
    return kernel([LINE, f"domain {{[k]: 0 <= k < {count}}}", "arg a: float64", "tag k: unr"],
                  ["y[i] = sum(k, a[i, k])"]), []


def branches(count: int) -> Program:
    """One `if` with many branches."""
    body = [f"{'elif' if k else 'if'} i == {3 * k}\ny[i] = x[i] + {k}" for k in range(count)]
    return kernel([LINE, "arg x, y: float64[n]"], [*body, "end"]), []


def stores(count: int) -> Program:
    """Stores that fill one array in turns."""
    return kernel([LINE, "arg x: float64"], [f"y[{count}*i + {k}] = x[i] + {k}" for k in range(count)]), []


def sizes(count: int) -> Program:
    """Loops that each have a size of their own."""
    return kernel([f"domain {{[i{k}]: 0 <= i{k} < n{k}}}" for k in range(count)],
                  [f"y{k}[i{k}] = 2*i{k}" for k in range(count)]), []


def blocked(count: int) -> Program:
    """The nests above, each in blocks and with a launch of its own."""
    return nests(count)[0], ["--block-loops=sizes=16"]


def rank(count: int) -> Program:
    """Arrays of many axes."""
    axes = ", ".join(f"i{k}" for k in range(count))
    return kernel([f"domain {{[{axes}]: 0 <= {axes} < 2}}", "arg x: float64"], [f"y[{axes}] = 2*x[{axes}]"]), []


def depth(count: int) -> Program:
    """A triangular nest."""
    inames = [f"i{k}" for k in range(count)]
    return kernel([f"domain {{[{', '.join(inames)}]: 0 <= {' <= '.join(inames)} < n}}"],
                  [f"y = sum([{', '.join(inames)}], 1)"]), []


Shapes = list[tuple[Callable[[int], Program], int]]
TO_GPU: Shapes = [(instructions, 2000), (nests, 100), (launches, 100), (terms, 1000)]
TO_LIBRARY: Shapes = [(polynomial, 1000), (unrolled, 640), (branches, 10), (stores, 40), (sizes, 20), (blocked, 10),
                      (rank, 3), (depth, 2)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_options(parser)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write the kernels to DIR")
    parser.add_argument("--library", action="store_true", help="other shapes, all the way to a library for the CPU")
    args = parser.parse_args()
    command, last = ("loopy-compile", []) if args.library else ("loopy-opt", ["--lower-to-gpu"])

    print(f"{'work':14} {'small':>6} {'ms':>6} {'MB':>5} {'large':>6} {'ms':>6} {'MB':>5}  time x memory x")
    with tempfile.TemporaryDirectory() as scratch:
        for shape, small in TO_LIBRARY if args.library else TO_GPU:
            if args.k not in shape.__name__:
                continue
            row, costs = f"{shape.__name__:14}", []
            for count in (small, 10 * small):
                source, passes = shape(count)
                path = (args.keep or Path(scratch)) / f"{shape.__name__}{count}.knl"
                path.write_text(source)
                cost = measure([args.bin / command, path, *passes, *last, "-o", Path(scratch) / "out"],
                               repeats=1 if args.library else 3)
                costs.append(cost)
                row += f" {count:6} {cost.seconds * 1e3:6.0f} {cost.megabytes:5.0f}"
            print(f"{row} {costs[1].seconds / costs[0].seconds:7.1f} {costs[1].megabytes / costs[0].megabytes:8.1f}",
                  flush=True)


if __name__ == "__main__":
    main()
