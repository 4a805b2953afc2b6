"""Times the benchmark kernels on an NVIDIA GPU, against Python loopy's CUDA, a device copy and cuBLAS.

    python bench/gpu.py DIR                 prepares and runs
    python bench/gpu.py DIR --prepare-only  needs the commands, nvcc and Python loopy, but no GPU
    python DIR/gpu_run.py                   needs a GPU and PyTorch, but no LLVM
"""

from __future__ import annotations

import argparse
import importlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import peers
from gpu_problems import PROBLEMS, Problem

KERNELS = peers.BENCH / "kernels"


def compile_ours(options: argparse.Namespace, source: Path, schedule: Path, library: Path) -> None:
    subprocess.run([options.bin / "loopy-compile", source, f"@{schedule}", "--target=cuda", f"--chip={options.chip}",
                    *["--fast-math"] * options.fast_math, "-o", library], check=True)


def compile_peer(options: argparse.Namespace, name: str, problem: Problem) -> None:
    """Writes Python loopy's code for the plain schedule, its cubin, and how to launch it."""
    oracle = peers.python_loopy()
    loopy, pymbolic = map(importlib.import_module, ("loopy", "pymbolic"))
    unit = oracle.build((KERNELS / f"{name}.knl").read_text(), peers.read_flags(KERNELS / f"{name}.flags"))
    unit = loopy.preprocess_kernel(unit.copy(target=loopy.CudaTarget()))
    stem = options.folder / f"{name}.peer"
    Path(f"{stem}.cu").write_text(loopy.generate_code_v2(unit).device_code())
    subprocess.run(["nvcc", "-O3", f"-arch={options.chip}", *["--use_fast_math"] * options.fast_math, "-cubin",
                    f"{stem}.cu", "-o", f"{stem}.cubin"], check=True)
    kernel = unit.default_entrypoint
    sizes = [[int(pymbolic.evaluate(extent, problem.sizes)) for extent in (*axes, 1, 1, 1)[:3]]
             for axes in kernel.get_grid_size_upper_bounds_as_exprs(unit.callables_table)]
    launch = {"sizes": sizes[0] + sizes[1], "arguments": [argument.name for argument in kernel.args]}
    Path(f"{stem}.json").write_text(json.dumps(launch))


def compile_call_timer(options: argparse.Namespace) -> None:
    folder: Path = options.folder
    compile_ours(options, KERNELS / "triad.knl", KERNELS / "triad.flags", folder / "triad.so")
    subprocess.run(["cc", "-O2", "-I.", peers.BENCH / "gpu_calls.c", "./triad.so", "-ldl", "-o", "gpu_calls"],
                   cwd=folder, check=True)


def prepare(options: argparse.Namespace) -> None:
    folder: Path = options.folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, problem in PROBLEMS.items():
        if options.k not in name:
            continue
        print(f"compiling {name}", file=sys.stderr)
        source = KERNELS / f"{name}.knl"
        if problem.ceiling:
            tuned = KERNELS / f"{problem.schedule or name}.gpu.flags"
            compile_ours(options, source, tuned, folder / f"{name}.tuned.so")
        if not problem.schedule:
            compile_ours(options, source, KERNELS / f"{name}.flags", folder / f"{name}.same.so")
            compile_peer(options, name, problem)
    compile_call_timer(options)
    for script in ("gpu_run.py", "gpu_problems.py"):
        shutil.copy(peers.BENCH / script, folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="DIR", help="receives all that the run needs")
    parser.add_argument("--prepare-only", action="store_true")
    parser.add_argument("--chip", default="sm_90")
    parser.add_argument("--fast-math", action="store_true", help="for both compilers")
    peers.add_common_options(parser)
    options = parser.parse_args()
    options.folder = options.folder.resolve()
    prepare(options)
    if options.prepare_only:
        return 0
    return subprocess.run([sys.executable, options.folder / "gpu_run.py", "-k", options.k], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
