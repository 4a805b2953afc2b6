#!/usr/bin/env python3
"""Sends Python loopy's kernels through the Python package. It needs a Python that has Python loopy.

`values` builds and transforms each value case of the conformance suite with Python loopy, compiles the translation
unit and compares the outputs. `time` compares exporting and lowering a client kernel with `generate_code_v2`.
"""

from __future__ import annotations

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from peers import ROOT, add_common_options, load_cases, python_loopy, suite_module

sys.path.insert(0, str(ROOT / "python"))
import loopy_mlir  # noqa: E402


def check_case(args: argparse.Namespace, case: Any) -> tuple[str, str]:
    """The outcome, and its reason."""
    try:
        unit = python_loopy().build(case.source, case.passes, case.kernel)
    except Exception as error:
        return "not built by Python loopy", f"{type(error).__name__}: {error}"
    verdict = suite_module("verdict")
    try:
        verdict.check_values(case, loopy_mlir.compile(unit, target=args.target)(**case.make_inputs()))
    except (loopy_mlir.LoopyError, verdict.Failure) as error:
        if case.python_loopy:
            return "wrong in Python loopy", f"it {case.python_loopy}: {error}"
        return "failed", str(error)
    return "passed", ""


def check_values(args: argparse.Namespace, cases: list[Any]) -> int:
    outcomes: Counter[str] = Counter()
    for case in cases:
        outcome, reason = check_case(args, case)
        outcomes[outcome] += 1
        if reason:
            print(f"{outcome}: {case.group}/{case.name}: {reason.splitlines()[0][:300]}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    return int(bool(outcomes["failed"]) or not outcomes["passed"])


def cpu_seconds(work: Callable[[], object]) -> float:
    """Of this process and its subprocesses."""
    def total() -> float:
        return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

    start = total()
    work()
    return total() - start


def compare_times(args: argparse.Namespace, case: Any) -> None:
    builder = python_loopy()
    unit = builder.build(case.source, case.passes, case.kernel)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.knl")
        export = cpu_seconds(lambda: path.write_text(loopy_mlir.export(unit)))
        lower = cpu_seconds(lambda: subprocess.run(
            [args.bin / "loopy-opt", path, "--lower-to-gpu", "-o", path.with_suffix(".mlir")], check=True))
    peer = cpu_seconds(lambda: builder.lp.generate_code_v2(unit).device_code())
    print(f"{case.name}: export {export:.2f} s, lowering {lower:.2f} s, generate_code_v2 {peer:.1f} s: "
          f"{peer / (export + lower):.1f} times", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=("values", "time"))
    parser.add_argument("groups", nargs="*", help="groups of cases; by default all, or the clients for `time`")
    parser.add_argument("--target", default="cpu")
    add_common_options(parser)
    args = parser.parse_intermixed_args()
    groups = args.groups or (["clients"] if args.job == "time" else [])
    cases = [case for case in load_cases(args.shared)
             if case.expect and args.k in case.name and (not groups or case.group in groups)]
    python_loopy()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(LOOPY_MLIR_BIN=str(args.bin), LOOPY_MLIR_CACHE=cache)
        if args.job == "values":
            return check_values(args, cases)
        for case in cases:
            compare_times(args, case)
    return 0


if __name__ == "__main__":
    sys.exit(main())
