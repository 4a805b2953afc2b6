"""Times products on an NVIDIA GPU's matrix units, beside PyTorch in the same process.

    python bench/matrix.py build DIR [-k REGEX] [-- FLAG...]   needs the commands, but no GPU
    python DIR/matrix.py run DIR                               needs a GPU and PyTorch, but no LLVM

The kernels are in `bench/kernels/matrix` and `examples`. The flags replace those of the problems.
"""

from __future__ import annotations

import argparse
import importlib
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent


@dataclass
class Problem:
    """`peer` takes `torch`, and then an array of each shape. It gives what the kernel calls `out`."""

    kernel: str
    dtype: str
    shapes: dict[str, tuple[int, ...]]
    peer: Callable[..., Any]
    tolerance: float = 1e-2
    flag: str = "--auto-schedule"

    def get_source(self) -> Path:
        own = HERE / "kernels" / "matrix" / f"{self.kernel}.knl"
        return own if own.exists() else HERE.parent / "examples" / self.kernel / own.name


def attend(torch: Any, q: Any, k: Any, v: Any) -> Any:
    return torch.nn.functional.scaled_dot_product_attention(q[None], k[None], v[None])[0]


def square(kernel: str, dtype: str, n: int, tolerance: float = 1e-2) -> Problem:
    return Problem(kernel, dtype, {"a": (n, n), "b": (n, n)}, lambda _, a, b: a @ b, tolerance)


PROBLEMS = {
    "bfloat16": square("product", "bfloat16", 4096),
    "bfloat16_small": square("product", "bfloat16", 1024),
    "bfloat16_odd": square("product", "bfloat16", 4095),
    "float64": square("dgemm", "float64", 4096, 1e-12),
    "float64_odd": square("dgemm", "float64", 4095, 1e-12),
    "int8": Problem("integer", "int8", {"a": (4096, 4096), "b": (4096, 4096)},
                    lambda torch, a, b: a @ b.T if a.is_floating_point() else torch._int_mm(a, b.T), 0),
    "layer": Problem("layer", "bfloat16", {"x": (16000, 768), "w": (3072, 768), "bias": (3072,)},
                     lambda torch, x, w, bias: torch.nn.functional.gelu(torch.addmm(bias, x, w.T), approximate="tanh")),
    "gated": Problem("gated", "bfloat16", {"x": (8192, 2048), "u": (2048, 5632), "v": (2048, 5632)},
                     lambda torch, x, u, v: torch.nn.functional.silu(x @ u) * (x @ v)),
    "scaled": Problem("scaled", "bfloat16", {"a": (4096, 4096), "s": (4096,), "b": (4096, 4096), "c": (4096, 4096)},
                      lambda torch, a, s, b, c: torch.addmm(c, (a * s[:, None]).T, b)),
    "batch": Problem("batch", "bfloat16", {"a": (64, 1024, 512), "b": (64, 512, 1024)}, lambda _, a, b: a @ b),
    "batch_narrow": Problem("batch", "bfloat16", {"a": (128, 1024, 1024), "b": (128, 1024, 64)}, lambda _, a, b: a @ b),
    "batch_short": Problem("batch", "bfloat16", {"a": (128, 1024, 64), "b": (128, 64, 1024)}, lambda _, a, b: a @ b),
    "elements": Problem("elements", "float64", {"g": (3, 2000000), "d": (3, 35, 35), "u": (2000000, 35)},
                        lambda _, g, d, u: sum(g[r][:, None] * (u @ d[r].T) for r in range(3)), 1e-12),
    "attention": Problem("attention", "bfloat16", dict.fromkeys("qkv", (32, 4096, 128)), attend,
                         flag="--use-matrix-units=rows=i columns=e"),
}


def build(options: argparse.Namespace, flags: list[str]) -> None:
    folder: Path = options.folder
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(__file__, folder)
    shutil.copytree(HERE.parent / "python" / "loopy_mlir", folder / "loopy_mlir", dirs_exist_ok=True)
    for kernel, problem in {each.kernel: each for name, each in PROBLEMS.items() if re.search(options.k, name)}.items():
        subprocess.run([options.bin / "loopy-compile", problem.get_source(), *(flags or [problem.flag]),
                        "--target=cuda", "-o", folder / f"{kernel}.{options.label}.so"], check=True)


def milliseconds(torch: Any, call: Callable[[], object]) -> float:
    """The median of 7 batches of 10 calls, by CUDA events."""
    times = []
    for _ in range(7):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        call()
        start.record()
        for _ in range(10):
            call()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / 10)
    return float(statistics.median(times))


def measure(torch: Any, problem: Problem, libraries: list[Path]) -> str:
    scale = 100 if problem.dtype == "int8" else 1
    arrays = {name: ((torch.rand(shape, device="cuda") - 0.25) * scale).to(getattr(torch, problem.dtype))
              for name, shape in problem.shapes.items()}
    right = problem.peer(torch, *(array.double() for array in arrays.values()))
    peer = milliseconds(torch, lambda: problem.peer(torch, *arrays.values()))

    def describe(library: Path) -> str:
        kernel = importlib.import_module("loopy_mlir").load(library)
        out = kernel(**arrays)["out"]
        if not (error := float((out - right).abs().max() / right.abs().max())) <= problem.tolerance:
            return f"{library.stem} is WRONG by {error:.1e}"
        queued = kernel.with_options(wait=False)
        ours = milliseconds(torch, lambda: queued(**arrays, out=out))
        return f"{library.stem.split('.')[1]} {ours:.3f} ms, {peer / ours:.2f} of it"

    return "; ".join([f"PyTorch {peer:.3f} ms", *map(describe, libraries)])


def run(options: argparse.Namespace) -> int:
    torch = importlib.import_module("torch")
    print(torch.cuda.get_device_name())
    is_wrong = False
    for name, problem in PROBLEMS.items():
        libraries = sorted(options.folder.resolve().glob(f"{problem.kernel}.*.so"))
        if libraries and re.search(options.k, name):
            line = measure(torch, problem, libraries)
            print(f"{name:16}{line}", flush=True)
            is_wrong |= "WRONG" in line
    return int(is_wrong)


def main() -> int:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=("build", "run"))
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("-k", default="", metavar="REGEX", help="only problems whose name matches")
    parser.add_argument("--label", default="here", help="keeps this build beside others in DIR")
    parser.add_argument("--bin", type=Path, default=HERE.parent / "build" / "bin")
    options = parser.parse_args(sys.argv[1:split])
    if options.step == "run":
        return run(options)
    build(options, sys.argv[split + 1:])
    return 0


if __name__ == "__main__":
    sys.exit(main())
