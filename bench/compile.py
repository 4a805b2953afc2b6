#!/usr/bin/env python3
"""Times the way from kernel text to GPU code, and to a library, against Python loopy in the same run."""

from __future__ import annotations

import argparse
import gc
import os
import re
import resource
import shutil
import subprocess
import tempfile
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cost import measure
from peers import BENCH, add_common_options, client_passes, python_loopy, read_flags


@dataclass
class Kernel:
    path: Path
    passes: list[str]


def list_kernels(shared: Path) -> list[Kernel]:
    sgemm = BENCH / "kernels" / "sgemm.knl"
    clients = [Kernel(shared / "clients" / f"{name}.knl", passes) for name, passes in client_passes(shared).items()]
    return [Kernel(sgemm, read_flags(sgemm.with_suffix(".flags"))), *clients]


def generate(kernel: Kernel) -> tuple[float, str]:
    """Python loopy's CPU seconds from the text to GPU code, and that code. Importing it is not counted."""
    builder = python_loopy()
    lp = builder.lp
    source = kernel.path.read_text()
    # The kernel before must not be freed at this one's cost.
    gc.collect()
    # Its CUDA target has neither complex numbers nor types for rsqrt, so this is its default, OpenCL.
    start = time.process_time()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        code = lp.generate_code_v2(builder.build(source, kernel.passes)).device_code()
    return time.process_time() - start, code


def as_cuda(opencl: str) -> str:
    """Python loopy's OpenCL for a kernel without local memory, in CUDA's spelling."""
    code = re.sub(r"__attribute__ \(\(reqd_work_group_size\(.*?\)\)\)|__global |#pragma OPENCL.*", "", opencl)
    return ("#define __kernel extern \"C\" __global__\n#define get_local_id(axis) threadIdx.x\n"
            "#define get_group_id(axis) blockIdx.x\n" + code.replace("inline ", "__device__ inline "))


def child_seconds(command: Sequence[object]) -> float:
    """The CPU seconds of one run, with all its subprocesses."""
    def total() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = total()
    subprocess.run([str(word) for word in command], check=True, capture_output=True)
    return total() - start


def compare_libraries(args: argparse.Namespace, kernel: Kernel, python: float, code: str, work: Path) -> None:
    (work / "peer.cu").write_text(as_cuda(code))
    nvcc = child_seconds(["nvcc", "-O3", "-arch=sm_90", "-cubin", work / "peer.cu", "-o", work / "peer.cubin"])
    print(f"  to a library: Python loopy and nvcc {python + nvcc:.1f} s", end="")
    for target in (["--target=cuda", "--chip=sm_90"], ["--target=cpu"]):
        ours = child_seconds([args.bin / "loopy-compile", kernel.path, *kernel.passes, *target, "-o", work / "k.so"])
        print(f"; {target[0]} {ours:.1f} s, {(python + nvcc) / ours:.1f} times", end="")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_options(parser)
    parser.add_argument("--no-peer", action="store_true", help="time our commands alone")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        (work / "empty.mlir").touch()
        empty = measure([args.bin / "loopy-opt", work / "empty.mlir", "-o", work / "out.mlir"]).seconds
        print(f"CPU time; loopy-opt on an empty file takes {empty * 1e3:.0f} ms")
        print(f"{'kernel':24} {'ours ms':>8} {'MB':>5} {'counting':>8} {'Python ms':>10} {'times':>6}")
        for kernel in list_kernels(args.shared):
            if args.k not in kernel.path.stem:
                continue
            command = [args.bin / "loopy-opt", kernel.path, *kernel.passes]
            ours = measure([*command, "--lower-to-gpu", "-o", work / "out.mlir"])
            counting = measure([*command, "--print-kernel-stats", "-o", os.devnull])
            row = f"{kernel.path.stem:24} {ours.seconds * 1e3:8.0f} {ours.megabytes:5.0f} {counting.seconds * 1e3:8.0f}"
            if args.no_peer:
                print(row, flush=True)
                continue
            try:
                python, code = generate(kernel)
            except Exception as error:
                cause = str(error).partition("\n")[0]
                print(f"{row} {'fails':>10}  {type(error).__name__}: {cause}", flush=True)
                continue
            print(f"{row} {python * 1e3:10.0f} {python / ours.seconds:6.1f}", flush=True)
            if kernel.path.stem == "m2l_order12" and shutil.which("nvcc"):
                compare_libraries(args, kernel, python, code, work)


if __name__ == "__main__":
    main()
