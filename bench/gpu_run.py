"""Checks and times what gpu.py has prepared in this folder. Each library NAME.LABEL.so gets a row."""

from __future__ import annotations

import argparse
import ctypes
import importlib
import json
import statistics
import subprocess
import sys
from collections.abc import Callable
from ctypes import byref, c_char_p, c_float, c_int32, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from gpu_problems import PROBLEMS, Problem

torch = importlib.import_module("torch")

FOLDER = Path(__file__).resolve().parent
WARM_UPS, LAUNCHES = 3, 21
TOLERANCES = {"float32": 1e-4, "float64": 1e-12}
ON_DEVICE_AND_ASYNC = 3

Values = dict[str, Any]
Launch = Callable[[], object]


class Options(ctypes.Structure):
    _fields_ = (("device", c_int32), ("threads", c_int32), ("flags", ctypes.c_uint32), ("stream", c_void_p),
                ("seconds", c_void_p))


def milliseconds(launch: Launch) -> float:
    """The median time on the device. The launches are queued back to back."""
    for _ in range(WARM_UPS):
        launch()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(LAUNCHES + 1)]
    events[0].record()
    for event in events[1:]:
        launch()
        event.record()
    torch.cuda.synchronize()
    return float(statistics.median(a.elapsed_time(b) for a, b in zip(events, events[1:], strict=False)))


def load_ours(path: Path, values: Values) -> Launch:
    so = ctypes.CDLL(str(path))
    so.loopy_open.restype = c_void_p
    so.loopy_describe.restype = so.loopy_last_error.restype = c_char_p
    library = c_void_p(so.loopy_open())
    kernel = json.loads(so.loopy_describe(library))["kernels"][0]
    ordered = [values[argument["name"]] for argument in kernel["arguments"]]
    words = [word for value in ordered for word in
             ((value.data_ptr(), value.nbytes) if torch.is_tensor(value) else
              (ctypes.addressof(value), ctypes.sizeof(value)))]
    pairs = (c_size_t * len(words))(*words)
    options = Options(flags=ON_DEVICE_AND_ASYNC)

    def launch() -> None:
        if so.loopy_call(library, 0, pairs, c_size_t(len(ordered)), byref(options)):
            sys.exit(f"{path.name}: {so.loopy_last_error().decode()}")
    return launch


def load_peer(name: str, values: Values) -> Launch:
    driver = ctypes.CDLL("libcuda.so.1")

    def check(status: int) -> None:
        if status:
            sys.exit(f"Python loopy's {name}: CUDA error {status}")

    module, function = c_void_p(), c_void_p()
    check(driver.cuModuleLoadData(byref(module), (FOLDER / f"{name}.peer.cubin").read_bytes()))
    check(driver.cuModuleGetFunction(byref(function), module, name.encode()))
    plan = json.loads((FOLDER / f"{name}.peer.json").read_text())
    cells = [c_void_p(value.data_ptr()) if torch.is_tensor(value) else value
             for value in map(values.__getitem__, plan["arguments"])]
    return lambda: check(driver.cuLaunchKernel(function, *plan["sizes"], 0, None,
                                               (c_void_p * len(cells))(*map(ctypes.addressof, cells)), None))


def measure_copy() -> float:
    """Bytes read and written per millisecond."""
    source = torch.rand(2**29, device="cuda")
    target = torch.empty_like(source)
    return float(2 * source.nbytes / milliseconds(lambda: target.copy_(source)))


def measure(name: str, problem: Problem, copy_rate: float) -> tuple[dict[str, float], bool]:
    """Prints the problem's rows. Gives their times, and whether all results were right."""
    dtype = getattr(torch, problem.dtype)
    inputs = {key: torch.rand(shape, dtype=dtype, device="cuda") - 0.25 for key, shape in problem.inputs.items()}
    expected = problem.reference(**{key: value.double() for key, value in inputs.items()})
    output = torch.empty(expected.shape, dtype=dtype, device="cuda")
    values: Values = {key: value if value.dim() else c_float(value.item()) for key, value in inputs.items()}
    values |= {key: c_int32(size) for key, size in problem.sizes.items()} | {problem.output: output}

    launches = {} if problem.schedule else {"Python loopy": load_peer(name, values)}
    if problem.ceiling == "cublas":
        launches["cuBLAS"] = lambda: torch.mm(inputs["a"], inputs["b"], out=output)
    launches |= {path.stem.partition(".")[2]: load_ours(path, values) for path in sorted(FOLDER.glob(f"{name}.*.so"))}
    times: dict[str, float] = {}
    all_right = True
    for label, launch in launches.items():
        output.fill_(float("nan"))
        time = times[label] = milliseconds(launch)
        error = float((output - expected).abs().max() / expected.abs().max())
        row = f"{name:13} {label:24} {time:8.3f} ms  error {error:7.0e}"
        if "Python loopy" in times:
            row += f"  {times['Python loopy'] / time:5.2f} x Python loopy"
        if problem.ceiling == "copy":
            row += f"  {sum(array.nbytes for array in (*inputs.values(), output)) / time / copy_rate:.2f} of copy"
        if "cuBLAS" in times:
            row += f"  {times['cuBLAS'] / time:.2f} of cuBLAS  {2e-9 * problem.sizes['n'] ** 3 / time:.1f} TFLOP/s"
        is_right = error < TOLERANCES[problem.dtype]
        all_right &= is_right
        print(row if is_right else f"{row}  WRONG", flush=True)
    return times, all_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", metavar="TEXT", help="only kernels with TEXT in their name")
    options = parser.parse_args()
    torch.backends.cuda.matmul.allow_tf32 = False
    copy_rate = measure_copy()
    print(f"{torch.cuda.get_device_name()}: a device copy moves {copy_rate / 1e6:.0f} GB/s")
    results = [measure(name, problem, copy_rate) for name, problem in PROBLEMS.items()
               if options.k in name and any(FOLDER.glob(f"{name}.*.so"))]
    gains = [times["Python loopy"] / times["same"] for times, _ in results if "same" in times]
    if gains:
        print(f"same schedules: {statistics.geometric_mean(gains):.2f} x Python loopy in the geometric mean, "
              f"{min(gains):.2f} x at worst", flush=True)
    calls = subprocess.run(["./gpu_calls"], cwd=FOLDER, check=False)
    return int(calls.returncode != 0 or not all(is_right for _, is_right in results))


if __name__ == "__main__":
    sys.exit(main())
