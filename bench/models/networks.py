"""Compiles the models in this folder from TOSA, checks their values, and times them beside peers.

    networks.py build DIR --target cuda -- --chip=sm_90    # the words after -- go to loopy-compile
    python3 DIR/networks.py run DIR                        # on a GPU this needs PyTorch, and no LLVM

On `cuda` the peer is torch.compile, with and without TF32 in its convolutions. On `cpu` the batches are smaller, and
the peers are upstream's --convert-linalg-to-loops under clang -O3, and IREE if its Python packages are installed.
"""

from __future__ import annotations

import argparse
import ctypes
import importlib
import importlib.util
import json
import math
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
# The batch that each file has, and the one for a CPU.
BATCHES = {"feed_forward": (4096, 256), "convnet": (512, 8)}
TO_LINALG = "builtin.module(func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor,canonicalize))"
TO_LOOPS = ("builtin.module(one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion="
            "identity-layout-map},buffer-results-to-out-params{modify-public-functions},buffer-deallocation-pipeline,"
            "func.func(convert-linalg-to-loops,llvm-request-c-wrappers),expand-strided-metadata,lower-affine,"
            "convert-math-to-llvm,convert-math-to-libm,convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts)")


def feed_forward(torch: Any, x: Any, w1: Any, b1: Any, w2: Any, b2: Any, gain: Any, offset: Any) -> Any:
    layers = torch.nn.functional
    return layers.layer_norm(layers.gelu(x @ w1 + b1) @ w2 + b2 + x, [768], gain[0, 0], offset[0, 0])


def convnet(torch: Any, x: Any, *weights: Any) -> Any:
    layers = torch.nn.functional
    x = x.permute(0, 3, 1, 2)
    for layer, pools in enumerate([False, True, False, True, True]):
        x = layers.conv2d(x, weights[2 * layer].permute(0, 3, 1, 2), weights[2 * layer + 1], padding=1).relu()
        x = layers.max_pool2d(x, 2) if pools else x
    return x.permute(0, 2, 3, 1).reshape(1, -1, 4096) @ weights[-2] + weights[-1]


def call(*command: object, given: bytes = b"") -> bytes:
    return subprocess.run(list(map(str, command)), input=given, stdout=subprocess.PIPE, check=True).stdout


def build(options: argparse.Namespace, words: list[str]) -> None:
    folder: Path = options.folder
    shutil.copytree(HERE.parent.parent / "python" / "loopy_mlir", folder / "loopy_mlir", dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(__file__, folder)
    for name, (batch, smaller) in BATCHES.items():
        text = (HERE / f"{name}.mlir").read_text()
        if options.target == "cpu":
            text = re.sub(rf"(?<!\d){batch}(?!\d)", str(smaller), text)
        source = folder / f"{name}.mlir"
        call("mlir-opt-22", f"--pass-pipeline={TO_LINALG}", "-o", source, given=text.encode())
        call(options.bin / "loopy-compile", source, "--convert-linalg-to-loopy", "--auto-schedule", *words,
             f"--target={options.target}", "-o", folder / f"{name}.so")
        if options.target == "cpu":
            code = call("mlir-translate-22", "--mlir-to-llvmir",
                        given=call("mlir-opt-22", source, f"--pass-pipeline={TO_LOOPS}"))
            call("clang-22", "-w", "-O3", "-march=native", "-shared", "-fPIC", "-x", "ir", "-", "-lm",
                 "-L/usr/lib/llvm-22/lib", "-Wl,-rpath,/usr/lib/llvm-22/lib", "-lmlir_c_runner_utils",
                 "-o", folder / f"{name}.loops.so", given=code)
    (folder / "built.json").write_text(json.dumps({"target": options.target}))


def draw_inputs(source: Path) -> list[Any]:
    """Normal numbers. Weights are scaled so that no layer's values grow."""
    random = np.random.default_rng(0)
    types = re.findall(r"%arg\d+: tensor<([\dx]+)xf32>", source.read_text())
    shapes = [tuple(map(int, text.split("x"))) for text in types]
    terms = [1, *({4: math.prod(shape[1:]), 3: math.prod(shape[1:2])}.get(len(shape), 1) for shape in shapes[1:])]
    return [(random.standard_normal(shape) / math.sqrt(count)).astype(np.float32)
            for shape, count in zip(shapes, terms, strict=True)]


def milliseconds(start: Callable[[], object], wait: Callable[[], object] = lambda: None) -> float:
    """The median over batches of calls that are queued back to back."""
    def batch(calls: int) -> float:
        begin = time.perf_counter()
        for _ in range(calls):
            start()
        wait()
        return (time.perf_counter() - begin) * 1e3 / calls

    batch(1)
    first = batch(1)
    return first if first > 500 else statistics.median(batch(max(1, min(30, int(50 / first)))) for _ in range(7))


def check(have: Any, want: Any) -> None:
    error = float(abs(have - want).max() / abs(want).max())
    if not error < 1e-4:
        sys.exit(f"error: the result is off by {error:.1e}")


def measure_gpu(name: str, kernel: Any, inputs: list[Any]) -> dict[str, float]:
    torch = importlib.import_module("torch")
    program = {"feed_forward": feed_forward, "convnet": convnet}[name]
    tensors = [torch.from_numpy(array).cuda() for array in inputs]
    arguments = {f"arg{position}": tensor for position, tensor in enumerate(tensors)}
    arguments |= kernel(**arguments)
    check(arguments["result0"], program(torch, *(tensor.double() for tensor in tensors)))
    queued = kernel.with_options(wait=False)
    times = {"ours": milliseconds(lambda: queued(**arguments), torch.cuda.synchronize)}
    torch.backends.cudnn.benchmark = True
    for label, allows in [("torch.compile", False), ("torch.compile with TF32", True)][:1 + (name == "convnet")]:
        torch.backends.cudnn.allow_tf32 = allows
        torch.compiler.reset()
        compiled = torch.compile(lambda: program(torch, *tensors), dynamic=False)
        times[label] = milliseconds(compiled, torch.cuda.synchronize)
    return times


def measure_cpu(name: str, kernel: Any, inputs: list[Any], folder: Path) -> dict[str, float]:
    arguments = {f"arg{position}": array for position, array in enumerate(inputs)}
    arguments |= kernel(**arguments)
    right = np.zeros_like(arguments["result0"])
    fields = [[array.ctypes.data] * 2 + [0, *array.shape, *(step // 4 for step in array.strides)]
              for array in (*inputs, right)]
    memrefs = [(ctypes.c_int64 * len(each))(*each) for each in fields]
    loops = ctypes.CDLL(str(folder / f"{name}.loops.so"))[f"_mlir_ciface_{name}"]
    times = {"ours": milliseconds(lambda: kernel(**arguments)), "loops": milliseconds(lambda: loops(*memrefs))}
    check(arguments["result0"], right)
    if importlib.util.find_spec("iree"):
        compiler, runtime = (importlib.import_module(f"iree.{part}") for part in ("compiler", "runtime"))
        code = compiler.compile_file(str(folder / f"{name}.mlir"), target_backends=["llvm-cpu"],
                                     extra_args=["--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3"])
        function = runtime.load_vm_flatbuffer(code, driver="local-task")[name]
        device = runtime.get_device("local-task")
        placed = [runtime.asdevicearray(device, array) for array in inputs]
        check(function(*placed).to_host(), right)
        times["IREE"] = milliseconds(lambda: function(*placed))
    return times


def run(folder: Path) -> None:
    sys.path.insert(0, str(folder))
    is_gpu = json.loads((folder / "built.json").read_text())["target"] == "cuda"
    for name in BATCHES:
        kernel = importlib.import_module("loopy_mlir").load(folder / f"{name}.so")
        inputs = draw_inputs(folder / f"{name}.mlir")
        times = measure_gpu(name, kernel, inputs) if is_gpu else measure_cpu(name, kernel, inputs, folder)
        ours = times.pop("ours")
        print(f"{name:14} {ours:.3f} ms; "
              + ", ".join(f"{label} {value:.3f} ms, ratio {value / ours:.2f}" for label, value in times.items()),
              flush=True)


def main() -> None:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=("build", "run"))
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--target", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    options = parser.parse_args(sys.argv[1:split])
    options.folder = options.folder.resolve()
    if options.step == "build":
        build(options, sys.argv[split + 1:])
    else:
        run(options.folder)


if __name__ == "__main__":
    main()
