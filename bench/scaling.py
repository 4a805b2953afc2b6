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


SHAPES: list[tuple[Callable[[int], Program], int]] = [(instructions, 2000), (nests, 100), (launches, 100),
                                                      (terms, 1000)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_options(parser)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write the kernels to DIR")
    args = parser.parse_args()

    print(f"{'work':14} {'small':>6} {'ms':>6} {'MB':>5} {'large':>6} {'ms':>6} {'MB':>5}  time x memory x")
    with tempfile.TemporaryDirectory() as scratch:
        for shape, small in SHAPES:
            if args.k not in shape.__name__:
                continue
            row, costs = f"{shape.__name__:14}", []
            for count in (small, 10 * small):
                source, passes = shape(count)
                path = (args.keep or Path(scratch)) / f"{shape.__name__}{count}.knl"
                path.write_text(source)
                cost = measure([args.bin / "loopy-opt", path, *passes, "--lower-to-gpu",
                                "-o", Path(scratch) / "out.mlir"], repeats=3)
                costs.append(cost)
                row += f" {count:6} {cost.seconds * 1e3:6.0f} {cost.megabytes:5.0f}"
            print(f"{row} {costs[1].seconds / costs[0].seconds:7.1f} {costs[1].megabytes / costs[0].megabytes:8.1f}",
                  flush=True)


if __name__ == "__main__":
    main()
