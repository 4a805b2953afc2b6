"""Compiles the kernel of an executor, and remembers the result by Python loopy's hash of the unit."""

from __future__ import annotations

import functools
import pickle
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import loopy as lp
from loopy.tools import LoopyKeyBuilder
from loopy.version import DATA_MODEL_VERSION

from .. import cache
from ..bridge.calling import UnitKernel
from ..bridge.offsets import bound_by_buffers
from ..calls import EntryPoint
from ..commands import Command, Text
from ..errors import ArgumentError, UnsupportedError
from ..kernel import compile
from ..library import open_library
from ..sources import export
from .invokers import make_invoker
from .launches import Launcher, Part
from .places import Place

_PASSES = ("--auto-schedule",)


@dataclass(frozen=True)
class _Program:
    library: Path
    invoker: Callable[..., Any]
    parts: Mapping[str, tuple[Part, ...]]


@functools.cache
def _versions() -> str:
    """Of all the Python that decides a program."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return repr((sys.version, DATA_MODEL_VERSION, [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]))


def _identify(executor: Any, dtypes: Mapping[str, Any], place: Place) -> str | None:
    """The hash leaves out the functions that write preambles and name symbols. It is stored in a pickled unit."""
    options = executor.t_unit[executor.entrypoint].options
    if not lp.CACHING_ENABLED or options.write_code or options.write_wrapper:
        return None
    kernels = [entry.subkernel for entry in executor.t_unit.callables_table.values()
               if isinstance(entry, lp.CallableKernel)]
    hooks = [hook for kernel in kernels for hook in (*kernel.preamble_generators, *kernel.symbol_manglers)]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            identity = (LoopyKeyBuilder()(executor.t_unit), sorted(pickle.dumps(hook) for hook in hooks))
    except (TypeError, AttributeError, pickle.PicklingError):
        return None
    text = repr((identity, executor.entrypoint, type(executor).__name__, dtypes, _versions()))
    return cache.request_key(Command("loopy-compile", [f"--target={place.target}"]), Text(text.encode(), ""))


def _add_dtypes(executor: Any, dtypes: Mapping[str, Any]) -> Any:
    """An array with `sep` axes has the type of its parts."""
    kernel = executor.t_unit[executor.entrypoint]
    wholes = {part: name for name, split in executor.sep_info.items() for part in split.subarray_names.values()}
    chosen = {wholes.get(name, name): dtype for name, dtype in dtypes.items()}
    return executor.t_unit.with_kernel(lp.add_dtypes(kernel, chosen)) if chosen else executor.t_unit


def _compile(executor: Any, dtypes: Mapping[str, Any], place: Place) -> _Program:
    unit, name = _add_dtypes(executor, dtypes), executor.entrypoint
    options = unit[name].options
    for option in ("edit_code", "trace_assignments", "trace_assignment_values"):
        if getattr(options, option):
            raise UnsupportedError(f"the option {option} has no equivalent")
    try:
        kernel = compile(bound_by_buffers(unit, name), _PASSES, place.target, entrypoint=name)
        signature = kernel.signature
    except ArgumentError as error:
        raise UnsupportedError(str(error)) from None
    if options.write_code is True:
        print(export(unit, entrypoint=name))
    elif options.write_code:
        Path(options.write_code).write_text(export(unit, entrypoint=name))
    assert isinstance(kernel, UnitKernel)
    typed = kernel.with_structure_types(unit[name])
    return _Program(kernel.path, *make_invoker(executor.get_wrapper_generator(), typed, signature))


def build(executor: Any, dtypes: Mapping[str, Any], place: Place) -> tuple[Callable[..., Any], Launcher]:
    """`dtypes` has the types of the arguments that have none in the kernel."""
    key = _identify(executor, dtypes, place)
    known = cache.recall(key) if key else None
    program = pickle.loads(known) if known else None
    if program is None or not cache.reuse(program.library):
        program = _compile(executor, dtypes, place)
        # C code may include headers, whose changes only `run_cached` notices.
        if key and cache.stands_alone(program.library):
            cache.remember(key, pickle.dumps(program))
    entry = EntryPoint(open_library(program.library), executor.entrypoint)
    return program.invoker, Launcher(entry, program.parts, place)
