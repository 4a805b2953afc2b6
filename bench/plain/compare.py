"""Compiles kernels that have no schedule, checks their values, and times them beside array compilers.

    compare.py build DIR --target cuda -- --auto-schedule    # the words after -- go to loopy-compile
    python3 DIR/compare.py run DIR                           # needs no LLVM, so DIR can be copied to a GPU machine

On `cuda` the peers are PyTorch, torch.compile and jax.jit. Elsewhere they are NumPy and jax.jit. With `--size small`
only values are checked. `{sizes}` in a compiler's word stands for the workload's sizes, as in `n:512,m:64`.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from workload import Workload, load

HERE = Path(__file__).resolve().parent
Values = dict[str, Any]
# Starts one run and gives its outputs; waits for such outputs.
Runner = tuple[Callable[[], Values], Callable[[Values], object]]


class Arrays:
    """Seeded inputs in [-0.25, 0.75), as NumPy arrays or as PyTorch tensors on the GPU."""

    def __init__(self, torch: Any) -> None:
        self.torch, self.numpy = torch, np.random.default_rng(1)
        if torch:
            torch.manual_seed(1)

    def floats(self, shape: tuple[int, ...], dtype: str) -> Any:
        if self.torch:
            values = self.torch.rand(shape, dtype=self.torch.float64, device="cuda") - 0.25
            return values.to(getattr(self.torch, dtype))
        if dtype == "bfloat16":
            importlib.import_module("ml_dtypes")
        return (self.numpy.random(shape) - 0.25).astype(dtype)

    def f64(self, *shape: int) -> Any:
        return self.floats(shape, "float64")

    def f32(self, *shape: int) -> Any:
        return self.floats(shape, "float32")

    def bf16(self, *shape: int) -> Any:
        return self.floats(shape, "bfloat16")

    def i32(self, values: Any) -> Any:
        array = np.asarray(values, np.int32)
        return self.torch.from_numpy(array).cuda() if self.torch else array


def build(options: argparse.Namespace, words: list[str]) -> int:
    folder: Path = options.folder
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("compare.py", "workload.py"):
        shutil.copy(HERE / name, folder)
    shutil.copy(options.workloads, folder / "workloads.py")
    shutil.copytree(options.package, folder / "loopy_mlir", dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns("__pycache__"))
    size = options.size or ("gpu" if options.target == "cuda" else "cpu")
    seconds = {}
    for work in load(options.workloads):
        if not re.search(options.k, work.name) or options.group not in (None, work.group):
            continue
        source, library = folder / f"{work.name}.knl", folder / f"{work.name}.so"
        unchecked = folder / f"{work.name}.unchecked.so"
        library.unlink(missing_ok=True)
        unchecked.unlink(missing_ok=True)
        sizes = ",".join(f"{name}:{value}" for name, value in work.sizes[size].items())
        flags = [word.replace("{sizes}", sizes) for word in words]
        command = [options.bin / "loopy-compile", source, *flags, f"--target={options.target}", "-o"]
        if options.against_unchecked:
            source.write_text(work.source.replace("\nbegin", "\n  option unchecked=bounds\nbegin"))
            subprocess.run([*command, unchecked], check=True)
        source.write_text(work.source)
        start = time.perf_counter()
        done = subprocess.run([*command, library], capture_output=True, text=True, check=False)
        seconds[work.name] = time.perf_counter() - start
        if done.returncode:
            print(f"{work.name}: {done.stderr.strip()[:300]}")
    (folder / "built.json").write_text(json.dumps({"target": options.target, "size": size, "seconds": seconds}))
    return 0


def milliseconds(runner: Runner) -> float:
    """The median over batches of calls that are queued back to back."""
    start, wait = runner

    def batch(calls: int) -> float:
        begin = time.perf_counter()
        for _ in range(calls):
            outputs = start()
        wait(outputs)
        return (time.perf_counter() - begin) * 1e3 / calls

    first = batch(1)
    return first if first > 500 else statistics.median(batch(max(1, min(30, int(30 / first)))) for _ in range(5))


def peers(work: Workload, inputs: Values, torch: Any) -> dict[str, Runner]:
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    arrays = {name: jax.numpy.from_dlpack(value) if torch else jax.numpy.asarray(value)
              for name, value in inputs.items()}
    # The copies would otherwise run while another side is timed.
    jax.block_until_ready(arrays)
    jitted = jax.jit(lambda arrays: work.program(jax.numpy, **arrays))
    found: dict[str, Runner] = {}
    if work.jax_on_gpu or not torch:
        found["jax.jit"] = (lambda: jitted(arrays), jax.block_until_ready)
    if not torch:
        return found | {"numpy": (lambda: work.program(np, **inputs), lambda _: None)}
    torch.compiler.reset()
    compiled = torch.compile(lambda inputs: work.program(torch, **inputs), dynamic=False)
    return found | {"torch": (lambda: work.program(torch, **inputs), lambda _: torch.cuda.synchronize()),
                    "torch.compile": (lambda: compiled(inputs), lambda _: torch.cuda.synchronize())}


def measure(work: Workload, library: Path, size: str, torch: Any, alone: bool) -> dict[str, float]:
    """The times of ours and of each peer. Raises ValueError if our values are wrong."""
    def wide(array: Any) -> Any:
        return array if "int" in str(array.dtype) else array.double() if torch else np.asarray(array, np.float64)

    inputs = work.inputs(Arrays(torch), **work.sizes[size])
    expected = work.program(torch or np, **{name: wide(value) for name, value in inputs.items()})
    package = importlib.import_module("loopy_mlir")
    arguments = {name: value.clone() if torch else value.copy() for name, value in inputs.items()}
    arguments |= package.load(library)(**arguments)
    for name, right in expected.items():
        error = float(abs(wide(arguments[name]) - right).max() / abs(right).max())
        if not error <= work.tolerance:
            raise ValueError(f"'{name}' is off by {error:.1e}")
    if size == "small":
        return {}

    def runner_of(path: Path) -> Runner:
        queued = package.load(path).with_options(wait=not torch)
        return lambda: queued(**arguments), lambda _: torch and torch.cuda.synchronize()

    runners = {"ours": runner_of(library)}
    if (unchecked := library.with_suffix(".unchecked.so")).exists():
        runners["unchecked"] = runner_of(unchecked)
    elif not alone:
        runners |= peers(work, inputs, torch)
    times = {}
    for label, runner in runners.items():
        runner[1](runner[0]())
        times[label] = milliseconds(runner)
    return times


def run(options: argparse.Namespace) -> int:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    warnings.simplefilter("ignore")
    sys.path.insert(0, str(options.folder))
    built = json.loads((options.folder / "built.json").read_text())
    size = options.size or built["size"]
    torch = importlib.import_module("torch") if built["target"] == "cuda" else None
    ratios, failed, right = [], 0, 0
    for work in load(options.folder / "workloads.py"):
        if work.name not in built["seconds"] or not re.search(options.k, work.name):
            continue
        try:
            times = measure(work, options.folder / f"{work.name}.so", size, torch, options.alone)
        except Exception as error:  # One workload's failure should not hide the others' figures.
            failed += 1
            print(f"{work.name:20} FAILED: {str(error)[:200]}", flush=True)
            continue
        right += 1
        if options.alone and times:
            print(f"{work.name:20} {times['ours']:.3f} ms", flush=True)
        elif times:
            ratios.append(min(value for label, value in times.items() if label != "ours") / times["ours"])
            print(f"{work.name:20} {ratios[-1]:6.3f} of the best peer; ms: "
                  + ", ".join(f"{label} {value:.3f}" for label, value in times.items())
                  + f"; compiled in {built['seconds'][work.name]:.1f} s", flush=True)
        if torch:
            torch.cuda.empty_cache()
    mean = statistics.geometric_mean(ratios) if ratios else 0
    print(f"{right} right, {failed} failed"
          + (f"; geometric mean {mean:.3f}, worst {min(ratios):.3f}" if ratios else ""))
    return int(failed > 0 or right == 0 or mean < options.at_least or min(ratios, default=0) < options.each_at_least)


def main() -> int:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=("build", "run"))
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--size", choices=("small", "cpu", "gpu"))
    parser.add_argument("--group", choices=("general", "matrix"))
    parser.add_argument("-k", default="", metavar="REGEX", help="only workloads whose name matches")
    parser.add_argument("--workloads", type=Path, default=HERE / "workloads.py")
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    parser.add_argument("--package", type=Path, default=Path("python/loopy_mlir"))
    parser.add_argument("--at-least", type=float, default=0, help="fail below this geometric mean")
    parser.add_argument("--each-at-least", type=float, default=0, help="fail if one workload is below this")
    parser.add_argument("--alone", action="store_true", help="skip the peers, whose compiling takes most of a run")
    parser.add_argument("--against-unchecked", action="store_true",
                        help="for build: the only peer is the same kernel without its checks of bounds")
    options = parser.parse_args(sys.argv[1:split])
    options.folder = options.folder.resolve()
    return build(options, sys.argv[split + 1:]) if options.step == "build" else run(options)


if __name__ == "__main__":
    sys.exit(main())
