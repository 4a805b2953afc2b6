#!/usr/bin/env python3
"""Times a client of Python loopy with and without `loopy_mlir.install()`: a fast multipole run, and a small call.

It needs PyOpenCL, and for `fmm` sumpy and boxtree. PYOPENCL_CTX chooses the device. Each side runs in processes of its
own, first on empty caches and then on the caches that this has filled. Imports and the tree are not timed.
"""

from __future__ import annotations

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
SIDES = ("Python loopy", "install()")


def processor_seconds() -> float:
    """With those of the compilers that have been started."""
    return time.process_time() + sum(os.times()[2:4])


def prepare_fmm(queue: Any, options: argparse.Namespace) -> Callable[[], Any]:
    """The Laplace potential of random charges in a cube, with Taylor expansions."""
    import boxtree.fmm
    import boxtree.traversal
    import pyopencl.array
    import sumpy.fmm
    from pytools import obj_array
    from sumpy.expansion.local import LinearPDEConformingVolumeTaylorLocalExpansion as Local
    from sumpy.expansion.m2l import NonFFTM2LTranslationClassFactory
    from sumpy.expansion.multipole import LinearPDEConformingVolumeTaylorMultipoleExpansion as Multipole
    from sumpy.kernel import LaplaceKernel

    rows = [pyopencl.array.to_device(queue, row) for row in np.random.default_rng(1).random((7, options.points))]
    tree = boxtree.TreeBuilder(queue.context)(queue, obj_array.new_1d(rows[:3]), targets=obj_array.new_1d(rows[3:6]),
                                              max_particles_in_box=60)[0]
    lists = boxtree.traversal.FMMTraversalBuilder(queue.context)(queue, tree)[0]

    @functools.cache
    def make_wrangler() -> Any:
        laplace = LaplaceKernel(3)
        translation = NonFFTM2LTranslationClassFactory().get_m2l_translation_class(laplace, Local)()
        shared = sumpy.fmm.SumpyTreeIndependentDataForWrangler(
            queue.context, functools.partial(Multipole, laplace),
            functools.partial(Local, laplace, m2l_translation=translation), [laplace])
        return sumpy.fmm.SumpyExpansionWrangler(shared, lists, np.float64, lambda *_: options.order,
                                                _disable_translation_classes=True)

    return lambda: boxtree.fmm.drive_fmm(make_wrangler(), rows[6:])[0].get(queue)


def measure_fmm(queue: Any, options: argparse.Namespace) -> dict[str, float]:
    run, clock = prepare_fmm(queue, options), time.perf_counter if options.wall else processor_seconds
    queue.finish()
    first, *later = timeit.repeat(run, "import gc; gc.enable()", clock, repeat=4, number=1)
    return {"first": first, "again": min(later), "norm": float(np.linalg.norm(run()))}


def measure_call(queue: Any, _: argparse.Namespace) -> dict[str, float]:
    """Microseconds on the clock for each of many calls on 1,000 elements, until the last has run."""
    import loopy
    import pyopencl.array

    unit = loopy.make_kernel("{[i]: 0 <= i < n}", "y[i] = 2*x[i]", lang_version=(2018, 2))
    twice = loopy.split_iname(unit, "i", 128, outer_tag="g.0", inner_tag="l.0").executor(queue.context)
    x = pyopencl.array.to_device(queue, np.arange(1000.0))

    def batch(**more: Any) -> None:
        for _ in range(1000):
            twice(queue, x=x, **more)
        queue.finish()

    return {name: 1000 * min(timeit.repeat(functools.partial(batch, **more), repeat=9, number=1))
            for name, more in (("output passed", {"y": x.copy()}), ("new output", {}))}


def run_side(options: argparse.Namespace) -> None:
    import loopy_mlir
    import pyopencl

    warnings.simplefilter("ignore")
    warnings.simplefilter("error", loopy_mlir.FallbackWarning)
    if options.side == SIDES[1]:
        loopy_mlir.install()
    queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
    print(json.dumps((measure_fmm if options.workload == "fmm" else measure_call)(queue, options)))


def measure_side(side: str, workload: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        caches = {"XDG_CACHE_HOME": folder, "LOOPY_MLIR_CACHE": f"{folder}/ours", "POCL_CACHE_DIR": f"{folder}/pocl",
                  "CUDA_CACHE_PATH": f"{folder}/cuda"}

        def start() -> Any:
            return json.loads(subprocess.check_output([sys.executable, *sys.argv, "--side", side],
                                                      env=os.environ | caches))

        cold = start()
        if workload == "call":
            return dict(cold)
        warm = start()
        return {"empty caches": cold["first"], "warm caches": warm["first"], "a repeated run": warm["again"],
                "norm": warm["norm"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["fmm", "call"])
    parser.add_argument("--order", type=int, default=8)
    parser.add_argument("--points", type=int, default=20000)
    parser.add_argument("--wall", action="store_true", help="time the FMM by the clock, as a GPU needs")
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        return run_side(options)
    theirs, ours = (measure_side(side, options.workload) for side in SIDES)
    if not np.isclose(theirs.pop("norm", 0), ours.pop("norm", 0), rtol=1e-10):
        sys.exit("the two sides compute different potentials")
    print(f"| {'seconds' if options.workload == 'fmm' else 'microseconds'} | {' | '.join(SIDES)} | ratio |")
    for name in theirs:
        print(f"| {name} | {theirs[name]:.3g} | {ours[name]:.3g} | {theirs[name] / ours[name]:.1f} |")


if __name__ == "__main__":
    main()
