#!/usr/bin/env python3
"""Compares the kernels that Python loopy's own tests run. It needs Python loopy, PyOpenCL, pytest and cloudpickle.

`record` runs the tests of a checkout of Python loopy, and keeps each kernel with its arguments and its results.
`replay` runs them again after `loopy_mlir.install()`. It skips those that it has found equal, unless `--all` is given.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import pickle
import subprocess
import sys
import traceback
import warnings
from collections import Counter
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from peers import ROOT


def record(args: argparse.Namespace) -> int:
    args.records.mkdir(parents=True, exist_ok=True)
    settings = {"LOOPY_SUITE_RECORDS": str(args.records.resolve()), "PYTHONPATH": str(ROOT / "bench")}
    return subprocess.run([sys.executable, "-O", "-m", "pytest", "-q", "-p", "loopy_suite_record", "-W", "ignore", "-k",
                           args.k], cwd=args.checkout / "test", env=os.environ | settings).returncode


def restore(value: Any, queue: Any) -> Any:
    """Without a queue, every array is NumPy's."""
    import pyopencl as cl
    import pyopencl.array
    if not isinstance(value, dict):
        return value
    if "parts" in value:
        parts = [restore(part, queue) for part in value["parts"]]
        return parts if value["shape"] is None else np.fromiter(parts, object).reshape(value["shape"])
    if "image" in value:
        pixels = value["image"].view(np.float32)
        return cl.image_from_array(queue.context, pixels.squeeze(-1) if pixels.shape[-1] == 1 else pixels,
                                   pixels.shape[-1])
    if queue and value["on_device"]:
        return cl.array.Array(queue, value["shape"], value["dtype"], strides=value["strides"], offset=value["offset"],
                              data=cl.array.to_device(queue, value["memory"]).base_data)
    return np.ndarray(value["shape"], value["dtype"], value["memory"].copy(), value["offset"], value["strides"])


def difference(have: Any, want: Any) -> str:
    """Empty if there is none. Floats may differ by what another order of their sums explains."""
    if (have.dtype, have.shape) != (want.dtype, want.shape):
        return f"{have.dtype}{list(have.shape)} instead of {want.dtype}{list(want.shape)}"
    if want.dtype.names or want.dtype == object:
        pairs = ([(have[name], want[name]) for name in want.dtype.names if not name.startswith("padding")]
                 if want.dtype.names else zip(have.flat, want.flat, strict=True))
        return next(filter(None, (difference(*pair) for pair in pairs)), "")
    if want.dtype.kind in "fc":
        tolerance = 1e-4 if np.finfo(want.dtype).bits <= 32 else 1e-10
        agree = np.isclose(have, want, 0, tolerance * np.abs(want[np.isfinite(want)]).max(initial=0), equal_nan=True)
    else:
        agree = have == want
    return "" if np.all(agree) else f"{have[~agree][:3]} instead of {want[~agree][:3]}"


def replay_one(file: Path, queue: Any) -> tuple[str, str]:
    """The outcome, and its reason."""
    import loopy as lp
    import loopy_mlir
    from loopy_suite_record import snapshot
    kept = pickle.loads(file.read_bytes())
    unit, is_c = kept["unit"], isinstance(kept["unit"].target, lp.ExecutableCTarget)
    arguments = {name: restore(value, queue) for name, value in kept["inputs"].items()}
    if not is_c:
        import pyopencl.array
        arguments["allocator"] = lambda size: pyopencl.array.zeros(queue, size, np.uint8).base_data
    try:
        with warnings.catch_warnings(), mock.patch("numpy.empty", np.zeros):
            warnings.simplefilter("error", loopy_mlir.FallbackWarning)
            executor = unit.executor(*([] if is_c else [queue.context]), entrypoint=kept["entrypoint"])
            _, results = executor(*([] if is_c else [queue]), **arguments)
    except loopy_mlir.FallbackWarning as warning:
        return "left to Python loopy", str(warning)
    except loopy_mlir.LoopyError as error:
        return "refused", str(error)
    except Exception as error:
        return "failed", "".join(traceback.format_exception(error)[::-1])
    for name, want in kept["outputs"].items():
        if found := difference(restore(snapshot(results[name], queue), None), restore(want, None)):
            return "different", f"output {name}: {found}"
    return "same", ""


def replay(args: argparse.Namespace) -> int:
    os.environ["LOOPY_SUITE_RECORDS"] = str(args.records)
    sys.path[:0] = [str(ROOT / "python"), str(args.checkout / "test")]
    warnings.simplefilter("ignore")
    import loopy_mlir
    import pyopencl as cl
    loopy_mlir.install()
    queue, log = cl.CommandQueue(cl.create_some_context(interactive=False)), args.records / "outcomes.json"
    outcomes = json.loads(log.read_text()) if log.exists() else {}
    for file in sorted(file for file in args.records.glob("*.pickle") if args.k in file.name):
        if args.all or outcomes.get(file.stem, [""])[0] != "same":
            with contextlib.redirect_stdout(None):
                outcome, reason = outcomes[file.stem] = replay_one(file, queue)
            log.write_text(json.dumps(outcomes, indent=0))
            if reason:
                print(f"{outcome}: {file.stem}: {reason.splitlines()[0][:300]}", flush=True)
    counts = Counter(outcome for outcome, _ in outcomes.values())
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    return int(bool(counts["different"] or counts["failed"]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=("record", "replay"))
    parser.add_argument("checkout", type=Path, help="of the version of Python loopy that is installed")
    parser.add_argument("records", type=Path, help="a folder")
    parser.add_argument("-k", default="", help="only the tests whose names have this")
    parser.add_argument("--all", action="store_true")
    args = parser.parse_args()
    return record(args) if args.job == "record" else replay(args)


if __name__ == "__main__":
    sys.exit(main())
