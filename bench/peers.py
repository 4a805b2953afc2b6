"""What the benchmarks share: their options, their schedules, and Python loopy as a peer."""

from __future__ import annotations

import argparse
import importlib
import os
import shlex
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent


def add_common_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--bin", type=Path, default=ROOT / "build" / "bin", help="the folder of the commands")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared",
                        help="a folder with client kernels in clients/, and their cases in conformance/")
    parser.add_argument("-k", default="", metavar="TEXT", help="only kernels with TEXT in their name")


def suite_module(name: str) -> ModuleType:
    """A module of the conformance suite."""
    folder = ROOT / "test" / "Conformance"
    sys.dont_write_bytecode = True
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return importlib.import_module(name)


def python_loopy() -> ModuleType:
    """The module whose `build(source, passes)` gives Python loopy's kernel, with Python loopy's caches off."""
    os.environ["LOOPY_NO_CACHE"] = "1"
    return suite_module("python_loopy")


def read_flags(path: Path) -> list[str]:
    """The arguments in a response file."""
    return shlex.split(path.read_text(), comments=True)


def load_cases(shared: Path) -> list[Any]:
    """The cases of the suite, with those of the client kernels if `shared` has them."""
    folder = shared / "conformance" if (shared / "conformance").is_dir() else ROOT / "test" / "Conformance"
    return list(suite_module("case").load(folder / "cases"))


def client_passes(shared: Path) -> dict[str, list[str]]:
    """Each client kernel's schedule."""
    return {case.name: list(case.passes) for case in load_cases(shared) if case.group == "clients"}
