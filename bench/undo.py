#!/usr/bin/env python3
"""Times the tuned GPU schedule of sgemm as typed steps that are undone, against the same flags in loopy-opt."""

import argparse
import subprocess
from pathlib import Path

from cost import measure
from peers import BENCH, read_flags


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=BENCH.parent / "build" / "bin")
    commands = parser.parse_args().bin
    kernel = BENCH / "kernels" / "sgemm.knl"
    typed = float(subprocess.check_output([commands / "try-schedule", kernel, "50"]))
    flags = read_flags(kernel.with_suffix(".gpu.flags"))
    passes = measure([commands / "loopy-opt", kernel, *flags, "-o", "/dev/null"]).seconds
    print(f"typed and undone: {typed * 1e3:.0f} ms; loopy-opt: {passes * 1e3:.0f} ms; ratio {passes / typed:.1f}")


if __name__ == "__main__":
    main()
