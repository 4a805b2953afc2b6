"""The callable, and the two ways to get one."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from . import arrays, scalars
from .cache import keep, run_cached
from .calls import Call, EntryPoint, is_separate
from .commands import Command, Text, split_options
from .errors import ArgumentError
from .layouts import Solver
from .library import Options, open_library
from .linked import with_current_libraries
from .repeats import Repeats
from .signature import ITEM_SIZES, Signature, read_signature
from .sources import Source, TextSource, check_dtypes, make_source


def _dtype_of(name: str, value: Any, target: str) -> str:
    if is_separate(value):
        value = value.flat[0]
    return arrays.view_of(name, value if arrays.is_array(value) else np.asarray(value), target, 0).dtype


def _find_sizes(signature: Signature, values: Mapping[str, Any], target: str) -> dict[str, int]:
    """What follows from the arguments of a call. The call itself says what is wrong with them."""
    solver = Solver(signature, {}, {})
    with suppress(ArgumentError):
        given = {argument: values[argument.name] for argument in signature.arguments if argument.name in values}
        solver = Solver(
            signature,
            {a.name: scalars.to_number(a.name, value, a.dtype) for a, value in given.items() if a.is_parameter},
            {a.name: (arrays.view_of(a.name, value, target, 0).shape, None) for a, value in given.items()
             if a.shape is not None and arrays.is_array(value)})
        solver.solve()
    return solver.values


def _as_hint(size: int) -> int:
    """Large sizes that are alike share a library."""
    return size if size <= 1024 else 1 << min((size - 1).bit_length(), 62)


class Variants:
    """The libraries of one source, one for each choice of its open types."""

    def __init__(self, source: Source, dtypes: Mapping[str, str], command: Command, target: str,
                 entrypoint: str | None, is_automatic: bool) -> None:
        self.source, self.fixed, self.command = source, dtypes, command
        self.target, self.entrypoint, self.is_automatic = target, entrypoint, is_automatic
        self.open = {name: is_input for name, is_input in source.open_arguments.items() if name not in dtypes}
        self.compiled: dict[frozenset[tuple[str, str]], EntryPoint] = {}

    def get(self, dtypes: Mapping[str, str], values: Mapping[str, Any]) -> EntryPoint:
        key = frozenset(dtypes.items())
        if key not in self.compiled:
            text = self.source.render({**self.fixed, **dtypes})
            command = self._with_options(self._choose_schedule(text, values)) if self.is_automatic else self.command
            if text.c_code:
                link = f"--link={keep('preamble.c', text.c_code.encode())}"
                command = replace(command, options=[*command.options, link])
            path = run_cached(with_current_libraries(command), text, "kernel.so")
            self.compiled[key] = EntryPoint(open_library(path), self.entrypoint)
        return self.compiled[key]

    def _with_options(self, *options: str) -> Command:
        return replace(self.command, options=[*self.command.options, *options])

    def _choose_schedule(self, text: Text, values: Mapping[str, Any]) -> str:
        description = run_cached(self._with_options("--emit=signature", "--one-work-item"), text, "signature.json")
        sizes = [f"{name}:{_as_hint(size)}" for kernel in json.loads(description.read_text())["kernels"]
                 if self.entrypoint in (None, kernel["name"])
                 for name, size in _find_sizes(read_signature(kernel), values, self.target).items() if size > 0]
        return f"--auto-schedule=sizes={','.join(sizes)}" if sizes else "--auto-schedule"

    def choose(self, values: Mapping[str, Any]) -> EntryPoint:
        for name, is_input in self.open.items():
            if is_input and name not in values:
                raise ArgumentError(f"the type of '{name}' is open: pass that argument, or name its type in dtypes=")
        dtypes = self._find_dtypes(values) if self.open.keys() & values.keys() else {}
        entry = self.get({name: dtype for name, dtype in dtypes.items() if self.open[name]}, values)
        # An output that is passed mostly has the type that is inferred for it.
        if all(name not in entry.arguments or entry.arguments[name].dtype == dtypes[name] for name in dtypes):
            return entry
        return self.get(dtypes, values)

    def _find_dtypes(self, values: Mapping[str, Any]) -> dict[str, str]:
        typed = {name: _dtype_of(name, value, self.target) for name, value in values.items()
                 if type(value) not in (bool, int, float, complex)}
        dtypes = {name: typed.get(name) or scalars.choose_dtype(values[name], typed.values())
                  for name in self.open if name in values}
        for name, dtype in dtypes.items():
            if dtype not in ITEM_SIZES:
                raise ArgumentError(f"'{name}' has the type {dtype}, which kernels do not have")
        return dtypes


class Kernel:
    """A kernel that is called with its arguments by name, and returns its outputs by name."""

    def __init__(self, code: EntryPoint | Variants, options: Options | None = None) -> None:
        self._code, self._options = code, options or Options()
        self._repeats = Repeats(self._options.stream)

    def __call__(self, /, **arguments: Any) -> dict[str, Any]:
        """Sizes follow from the arrays. An output that is passed is written in place, and others start as zeros."""
        values = {name: value for name, value in arguments.items() if value is not None}
        key = self._repeats.identify(values)
        if (repeat := self._repeats.find(key)) is not None:
            return repeat.run(values)
        call = Call(self._choose(values), values, self._options)
        outputs = call.run()
        if key is not None and outputs.keys() <= values.keys():
            self._repeats.add(key, call)
        return outputs

    def _choose(self, values: Mapping[str, Any]) -> EntryPoint:
        return self._code.choose(values) if isinstance(self._code, Variants) else self._code

    def with_options(self, *, device: int | None = None, threads: int | None = None, stream: int | None = None,
                     wait: bool | None = None) -> Kernel:
        """The same kernel, run in another way. With `wait=False`, a call on device arrays only queues its work."""
        changes: dict[str, Any] = {"device": device, "threads": threads, "stream": stream, "wait": wait}
        return Kernel(self._code, replace(self._options, **{k: v for k, v in changes.items() if v is not None}))

    def synchronize(self) -> None:
        """Waits for the calls that this kernel has queued on its stream, and raises the failure of one."""
        for entry in list(self._code.compiled.values()) if isinstance(self._code, Variants) else [self._code]:
            for device in list(entry.library.queued_on):
                if self._options.device in (-1, device):
                    entry.library.synchronize(device, self._options.stream)

    @property
    def signature(self) -> Signature:
        """The arguments. No input may have an open type."""
        return self._choose({}).signature

    @property
    def path(self) -> Path:
        """The shared library. No input may have an open type."""
        return self._choose({}).library.path


def compile(kernel: object, passes: str | Sequence[str] = (), target: str = "cpu", *, entrypoint: str | None = None,
            dtypes: Mapping[str, Any] | None = None, chip: str | None = None,
            link: Sequence[str | os.PathLike[str]] = (), schedule: str | None = None) -> Kernel:
    """Compiles `.knl` or `.mlir` text, such a file, or a `TranslationUnit` of Python loopy.

    `passes` are arguments of `loopy-compile`. `link` names the files that define external functions. If an input has
    no type, neither in the kernel nor in `dtypes`, compiling waits for the first call. So it does with
    `schedule="auto"`, which chooses a schedule after the passes, with the sizes of that call as hints.
    """
    if schedule not in (None, "auto"):
        raise ArgumentError(f"schedule= takes 'auto' or None, not {schedule!r}")
    source = make_source(kernel, entrypoint, bool(link))
    options = [*split_options(passes), f"--target={target}", *([f"--chip={chip}"] if chip else []),
               *(f"--link={os.path.abspath(file)}" for file in link)]
    command, fixed = Command("loopy-compile", options), check_dtypes(source, dtypes)

    def build(source: Source) -> Kernel:
        variants = Variants(source, fixed, command, target, entrypoint, schedule == "auto")
        if not any(variants.open.values()) and not schedule:
            variants.get({}, {})
        return Kernel(variants)

    if isinstance(source, TextSource):
        return build(source)
    from .bridge.calling import UnitKernel
    return UnitKernel(source, build)  # type: ignore[arg-type]


def load(path: str | os.PathLike[str], entrypoint: str | None = None) -> Kernel:
    """A kernel of a library that `loopy-compile` wrote. This needs neither the commands nor LLVM."""
    return Kernel(EntryPoint(open_library(path), entrypoint))
