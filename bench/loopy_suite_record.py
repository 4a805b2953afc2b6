"""A pytest plugin that keeps each kernel that Python loopy runs, with the arguments and the results of its first call.

`loopy_suite.py record` loads it, and names the folder in LOOPY_SUITE_RECORDS.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import cloudpickle
import numpy as np
import pyopencl as cl
import pyopencl.array
from loopy.target.c.c_execution import CCompiler, CExecutor
from loopy.target.pyopencl_execution import PyOpenCLExecutor

FOLDER = Path(os.environ["LOOPY_SUITE_RECORDS"])
STARTED = FOLDER / "started.txt"
UNITS: dict[str, list[Any]] = defaultdict(list)


def _name(test: str) -> str:
    short = re.sub(r"<context factory.*>>-?|^[^:]*/|\.py", "", test)
    return re.sub(r"\W+", "_", short.replace("-", "m"))[:200].strip("_")


def snapshot(value: Any, queue: Any) -> Any:
    """An array becomes the bytes that it spans and its place in them, since pickle would change its strides."""
    if isinstance(value, (list, tuple)) or (isinstance(value, np.ndarray) and value.dtype == object):
        return {"parts": [snapshot(part, queue) for part in (value.flat if isinstance(value, np.ndarray) else value)],
                "shape": value.shape if isinstance(value, np.ndarray) else None}
    if isinstance(value, cl.Image):
        pixels = np.empty((*value.shape[::-1], value.element_size), np.uint8)
        cl.enqueue_copy(queue, pixels, value, origin=(0,) * len(value.shape), region=value.shape)
        return {"image": pixels}
    if isinstance(value, cl.array.Array):
        value.finish()
        memory, offset = np.zeros(value.base_data.size if value.base_data else 0, np.uint8), value.offset
        if memory.size:
            cl.enqueue_copy(queue, memory, value.base_data)
    elif isinstance(value, np.ndarray):
        first, end = np.lib.array_utils.byte_bounds(value)  # type: ignore[attr-defined, unused-ignore]
        memory, offset = np.zeros(end - first, np.uint8), value.ctypes.data - first
        np.ndarray(value.shape, value.dtype, memory, offset, value.strides)[...] = value
    else:
        return value
    return {"memory": memory, "offset": offset, "shape": value.shape, "strides": value.strides, "dtype": value.dtype,
            "on_device": isinstance(value, cl.array.Array)}


def recording(call: Callable[..., Any]) -> Callable[..., Any]:
    def record(executor: Any, *positional: Any, **arguments: Any) -> Any:
        test = _name(os.environ["PYTEST_CURRENT_TEST"].removesuffix(" (call)"))
        if executor.t_unit in UNITS[test]:
            return call(executor, *positional, **arguments)
        queue = positional[0] if isinstance(executor, PyOpenCLExecutor) else None
        inputs = {name: snapshot(value, queue) for name, value in arguments.items()
                  if name not in ("allocator", "wait_for", "out_host")}

        def cleared(size: int) -> Any:
            return cl.array.zeros(queue, size, np.uint8).base_data

        if queue and not arguments.get("allocator"):
            arguments["allocator"] = cleared
        # The elements that a kernel does not write must be comparable.
        with mock.patch("numpy.empty", np.zeros):
            event, results = call(executor, *positional, **arguments)
        if queue:
            queue.finish()
        names = results if isinstance(results, dict) else range(len(results))
        (FOLDER / f"{test}.{len(UNITS[test])}.pickle").write_bytes(cloudpickle.dumps({
            "unit": executor.t_unit, "entrypoint": executor.entrypoint, "inputs": inputs,
            "outputs": {name: snapshot(results[name], queue) for name in names}}))
        UNITS[test].append(executor.t_unit)
        return event, results

    return record


def pytest_collection_modifyitems(items: list[Any]) -> None:
    """A run goes on after the test at which an earlier one has ended or crashed."""
    done = set(STARTED.read_text().splitlines()) if STARTED.exists() else set()
    items[:] = [item for item in items if _name(item.nodeid) not in done]


def pytest_runtest_logstart(nodeid: str) -> None:
    with STARTED.open("a") as file:
        print(_name(nodeid), file=file)


def pytest_configure() -> None:
    # Only values matter here, and gcc takes many minutes to optimize some of the random expressions.
    os.environ["POCL_EXTRA_BUILD_FLAGS"] = "-cl-opt-disable"
    start = CCompiler.__init__

    def start_unoptimized(compiler: Any, *arguments: Any, **options: Any) -> None:
        start(compiler, *arguments, **options)
        compiler.toolchain.cflags.append("-O0")

    CCompiler.__init__ = start_unoptimized
    for executor in (PyOpenCLExecutor, CExecutor):
        executor.__call__ = recording(executor.__call__)
