#!/usr/bin/env python3
"""Draws the README's chart from the saved output of three benchmarks. It needs Matplotlib."""

from __future__ import annotations

import argparse
import importlib
import re
import statistics
import sys
from pathlib import Path
from typing import Any

from peers import ROOT

PLAIN_ROW = re.compile(r"^(\w+) +([\d.]+) of the best peer", re.MULTILINE)
COMPILE_ROW = re.compile(r"^(\w+)(?: +\d+){4} +([\d.]+)$", re.MULTILINE)
FASTER, SLOWER = "#2b6cb0", "#c05621"


def read_ratios(path: Path, row: re.Pattern[str]) -> dict[str, float]:
    """By name, from the least to the greatest."""
    ratios = [(float(ratio), name) for name, ratio in row.findall(path.read_text())]
    if not ratios:
        sys.exit(f"{path} has no row of its benchmark")
    return {name: ratio for ratio, name in sorted(ratios)}


def draw(axes: Any, title: str, ratios: dict[str, float]) -> None:
    """Bars that start at 1, on a logarithmic scale."""
    values = list(ratios.values())
    axes.barh(list(ratios), [value - 1 for value in values], left=1,
              color=[FASTER if value >= 1 else SLOWER for value in values])
    for place, value in enumerate(values):
        axes.annotate(f"{value:.0f}" if value >= 10 else f"{value:.2f}", (max(value, 1), place), (3, 0),
                      textcoords="offset points", va="center")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlim=(0.4, 400), xlabel=f"geometric mean {statistics.geometric_mean(values):.3g}")
    axes.set_xticks([1, 10, 100], ["1×", "10×", "100×"])
    axes.set_title(title, fontsize=10)
    axes.tick_params(which="both", length=0)
    axes.margins(y=0.01)
    axes.spines[:].set_visible(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpu", type=Path, help="what plain/compare.py printed for cuda")
    parser.add_argument("cpu", type=Path, help="what it printed for cpu")
    parser.add_argument("compile", type=Path, help="what compile.py printed")
    parser.add_argument("-o", type=Path, default=ROOT / "docs" / "speed.svg")
    args = parser.parse_args()

    pyplot = importlib.import_module("matplotlib.pyplot")
    pyplot.rcParams.update({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "speed"})
    figure, (gpu, cpu, compiling) = pyplot.subplots(1, 3, figsize=(11, 4.4), layout="constrained")
    figure.suptitle("How many times as fast as the peer", fontweight="bold")
    draw(gpu, "No schedule, on a GPU\nbest of torch.compile, PyTorch, jax.jit", read_ratios(args.gpu, PLAIN_ROW))
    draw(cpu, "No schedule, on a CPU\nbest of jax.jit and NumPy", read_ratios(args.cpu, PLAIN_ROW))
    draw(compiling, "From text to GPU code\nPython loopy", read_ratios(args.compile, COMPILE_ROW))
    figure.savefig(args.o, metadata={"Date": None, "Creator": None} if args.o.suffix == ".svg" else None)


if __name__ == "__main__":
    main()
