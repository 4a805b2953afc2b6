"""Times kernels on the CPU against their peers, checks that the results agree, and prints the ratios.

pocl: the seven kernels with their GPU schedules, against Python loopy on PoCL.
tuned: sgemm and wave with CPU schedules, against NumPy's OpenBLAS and Devito.
tsfc: the tsfc client kernels, against Python loopy's C under gcc -O3 -march=native.
library: the time from m2l_order12's text to a library, against Python loopy with the same gcc. It takes minutes,
and runs only if it is named.

Needs the packages loopy (2025.2) and pyopencl, and PoCL. PYOPENCL_CTX chooses among OpenCL devices.
"""

from __future__ import annotations

import argparse
import ctypes
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import peers
import pyopencl
import pyopencl.array
from cpu_library import Array, Call, Timer, aligned, aligned_copy, check, compile_library, least_times, timer

KERNELS = peers.BENCH / "kernels"
GCC = ["gcc", "-O3", "-march=native", "-shared", "-fPIC"]
# Arrays that stream are several times larger than a last-level cache.
SIZES = {"triad": 1 << 25, "gemv": 8192, "transpose": 4096, "wave": 256, "sem": 8192, "nbody": 16384, "sgemm": 1024}
TUNED_SGEMM_SIZE = 2048
REPEATS = 200


def problem(name: str, n: int) -> tuple[dict[str, Any], str]:
    """A kernel's arguments with random inputs, and the name of its output, which is the last array."""
    cube, nodes = (n, n, n), (n, 8, 8, 8)
    every_shape: dict[str, dict[str, tuple[int, ...]]] = {
        "triad": {"x": (n,), "y": (n,), "z": (n,)},
        "gemv": {"a": (n, n), "x": (n,), "y": (n,)},
        "transpose": {"a": (n, n), "b": (n, n)},
        "wave": {"u": (n + 8, n + 8, n + 8), "old": cube, "speed": cube, "fresh": cube},
        "sem": {"u": nodes, "g": (n, 6, 8, 8, 8), "d": (8, 8), "out": nodes},
        "nbody": {"p": (4, n), "q": (4, n), "phi": (n,)},
        "sgemm": {"a": (n, n), "b": (n, n), "c": (n, n)}}
    dtype = np.float64 if name == "sem" else np.float32
    values: dict[str, Any] = {key: aligned(shape, dtype) for key, shape in every_shape[name].items()}
    *inputs, output = values
    for seed, key in enumerate(inputs):
        np.random.default_rng(seed).random(dtype=values[key].dtype, out=values[key])
    values["elements" if name == "sem" else "n"] = np.int32(n)
    if name == "triad":
        values["alpha"] = np.float32(1.5)
    return values, output


def report(name: str, ours: float, theirs: float, unit: str = "ms") -> float:
    scale = {"s": 1, "ms": 1e3, "us": 1e6}[unit]
    print(f"  {name:34} ours {ours * scale:9.3f} {unit}   peer {theirs * scale:9.3f} {unit}   "
          f"{theirs / ours:6.2f} times the peer's speed", flush=True)
    return theirs / ours


def cpu_seconds(work: Callable[[], object]) -> float:
    """What `work` takes in this process and in those that it runs."""
    def now() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime
    start = now()
    work()
    return now() - start


class Contests:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        self.loopy = peers.python_loopy()

    def ours(self, source: Path, flags: list[str], values: dict[str, Any]) -> Call:
        output = Path(tempfile.mkdtemp(dir=self.scratch)) / "ours.so"
        call = Call(compile_library(self.options.bin, source, flags, output), values)
        call()
        return call

    def race(self, ours: Timer, theirs: Timer) -> tuple[float, float]:
        first, second = least_times([ours, theirs], self.options.seconds)
        return first, second

    def on_pocl(self, queue: Any, name: str) -> float:
        source, flags = KERNELS / f"{name}.knl", peers.read_flags(KERNELS / f"{name}.flags")
        values, output = problem(name, SIZES[name])
        ours = self.ours(source, flags, values)
        have = values[output].copy()
        values[output][...] = 0

        def in_place(array: Array) -> Any:
            buffer = pyopencl.Buffer(queue.context, pyopencl.mem_flags.USE_HOST_PTR, hostbuf=array)
            return pyopencl.array.Array(queue, array.shape, array.dtype, data=buffer)

        arguments = {key: in_place(value) if value.ndim else value for key, value in values.items()}
        executor = self.loopy.build(source.read_text(), flags).executor(queue.context)

        def theirs() -> float:
            event, _ = executor(queue, **arguments)
            event.wait()
            return float(event.profile.end - event.profile.start) * 1e-9

        theirs()
        check(name, have, arguments[output].get())
        return report(f"{name}, size {SIZES[name]}", *self.race(timer(ours), theirs))

    def pocl(self) -> None:
        queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False),
                                      properties=pyopencl.command_queue_properties.PROFILING_ENABLE)
        print(f"GPU schedules against Python loopy on {queue.device.name}, PoCL {queue.device.driver_version}")
        if ratios := [self.on_pocl(queue, name) for name in SIZES if self.options.k in name]:
            print(f"  geometric mean {statistics.geometric_mean(ratios):.2f}")

    def tuned_call(self, name: str, values: dict[str, Any]) -> Call:
        return self.ours(KERNELS / f"{name}.knl", peers.read_flags(KERNELS / "cpu" / f"{name}.flags"), values)

    def tuned_sgemm(self) -> None:
        values, _ = problem("sgemm", TUNED_SGEMM_SIZE)
        ours = self.tuned_call("sgemm", values)
        check("sgemm", values["c"], values["a"] @ values["b"])
        describe: Callable[..., Any] = np.show_config  # NumPy 1's stubs lack the argument.
        blas = describe("dicts")["Build Dependencies"]["blas"]
        print(f"CPU schedule against {blas['name']} {blas['version']}")
        theirs = timer(lambda: np.matmul(values["a"], values["b"], out=values["c"]))
        report(f"sgemm, size {TUNED_SGEMM_SIZE}", *self.race(timer(ours), theirs))

    def tuned_wave(self) -> None:
        values, _ = problem("wave", SIZES["wave"])
        ours = self.tuned_call("wave", values)
        for name in ("u", "old", "speed"):
            np.save(self.scratch / f"{name}.npy", values[name])
        with subprocess.Popen([self.options.devito_python, peers.BENCH / "cpu_devito.py", self.scratch],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as devito:
            questions, answers = devito.stdin, devito.stdout
            assert questions and answers
            version = answers.readline().strip()
            if not version:
                sys.exit("Devito did not run: name a Python that has it with --devito-python")
            check("wave", values["fresh"], np.load(self.scratch / "fresh.npy"))

            def theirs() -> float:
                print(file=questions, flush=True)
                return float(answers.readline())

            print(f"CPU schedule against Devito {version}")
            report(f"wave, size {SIZES['wave']}", *self.race(timer(ours), theirs))

    def tuned(self) -> None:
        for name, contest in (("sgemm", self.tuned_sgemm), ("wave", self.tuned_wave)):
            if self.options.k in name:
                contest()

    def build_c(self, source: Path) -> Path:
        library = self.scratch / f"{source.stem}.so"
        subprocess.run([*GCC, source, "-o", library, "-lm"], check=True)
        return library

    def peer_in_c(self, source: Path, flags: list[str]) -> tuple[Path, list[str]]:
        """Python loopy's C as a library, and the names of its arguments."""
        # Its C target has no rsqrt.
        kernel = re.sub(r"\brsqrt\((\w+)\)", r"(1 / sqrt(\1))", source.read_text())
        unit, target = self.loopy.build(kernel, flags), self.loopy.lp.CTarget()
        unit = unit.with_kernel(unit.default_entrypoint.copy(target=target)).copy(target=target)
        text = self.scratch / f"{source.stem}.c"
        text.write_text("#include <math.h>\n#include <stdint.h>\n" + self.loopy.lp.generate_code_v2(unit).device_code())
        return self.build_c(text), [argument.name for argument in unit.default_entrypoint.args]

    def element_kernel(self, repeat: ctypes.CDLL, source: Path) -> None:
        name = source.stem
        with np.load(source.with_suffix(".npz")) as stored:
            values = {key[3:]: aligned_copy(stored[key]) for key in stored if key.startswith("in_")}
            start, want = stored["in_A"], stored["out_A"]
        library, arguments = self.peer_in_c(source, [])
        function = ctypes.CDLL(str(library))[name]
        pointers = (ctypes.c_void_p * 6)(*(values[argument].ctypes.data for argument in arguments))
        repeat.repeatPlain(1, function, pointers)
        check(f"{name} in C", values["A"], want)

        def contest(title: str, flags: list[str]) -> None:
            values["A"][...] = start
            ours = self.ours(source, flags, values)
            check(title, values["A"], want)
            entry, call = ours.symbols[f"{name}_enter_unchecked"], ours.symbols.loopy_call
            count = ctypes.c_size_t(len(ours.arrays))
            arrays = (ctypes.c_void_p * 6)(*(array.ctypes.data for array in ours.arrays))
            values["A"][...] = start
            repeat.repeatUnchecked(1, entry, arrays)
            check(f"{title} without checks", values["A"], want)
            bare, checked, theirs = (seconds / REPEATS for seconds in least_times([
                timer(lambda: repeat.repeatUnchecked(REPEATS, entry, arrays)),
                timer(lambda: repeat.repeatLoopy(REPEATS, call, ours.library, ours.arguments, count)),
                timer(lambda: repeat.repeatPlain(REPEATS, function, pointers))], self.options.seconds))
            report(title, bare, theirs, "us")
            report("  with the checks of a call", checked, theirs, "us")

        contest(name, [])
        if (schedule := KERNELS / "cpu" / f"{name}.flags").exists():
            contest(f"{name}, scheduled", peers.read_flags(schedule))

    def tsfc(self) -> None:
        print(f"One element a call, against Python loopy's C under {' '.join(GCC[:3])}")
        sources = sorted((self.options.shared / "clients").glob("tsfc_*.knl"))
        if not sources:
            sys.exit(f"no client kernels in {self.options.shared}: name their parent folder with --shared")
        repeat = ctypes.CDLL(str(self.build_c(peers.BENCH / "cpu_repeat.c")))
        for source in sources:
            if self.options.k in source.stem:
                self.element_kernel(repeat, source)

    def library(self) -> None:
        print("CPU time from kernel text to a library, against Python loopy with gcc")
        name = self.options.k or "m2l_order12"
        source = self.options.shared / "clients" / f"{name}.knl"
        flags = peers.client_passes(self.options.shared)[name]
        # C has no hardware axes.
        sequential = [flag for flag in flags if "g.0" not in flag]
        ours = cpu_seconds(lambda: compile_library(self.options.bin, source, flags, self.scratch / "ours.so"))
        report(name, ours, cpu_seconds(lambda: self.peer_in_c(source, sequential)), "s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    peers.add_common_options(parser)
    parser.add_argument("--only", action="append", choices=["pocl", "tuned", "tsfc", "library"],
                        help="run this part; may be repeated")
    parser.add_argument("--devito-python", default=sys.executable, metavar="PYTHON", help="a Python that has Devito")
    parser.add_argument("--seconds", type=float, default=0.8, help="how long each rival runs each kernel")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        contests = Contests(options, Path(scratch))
        for part in options.only or ["pocl", "tuned", "tsfc"]:
            getattr(contests, part)()


if __name__ == "__main__":
    main()
