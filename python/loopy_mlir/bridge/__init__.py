"""Writes a translation unit of Python loopy as `.knl` text.

Python loopy's own inference and checks take longer than all of our compilation, so a kernel is written as it stands,
with `auto` for each type that it lacks. Only callees that must be specialized, and a client's own reductions, need
Python loopy's inference.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import loopy as lp
from loopy.diagnostic import LoopyError as PythonLoopyError
from loopy.preprocess import infer_arg_descr

from ..commands import Text
from ..errors import ArgumentError, CompileError, suggest
from .functions import TypesNeededError, is_external
from .kernels import KernelWriter
from .variables import find_open_arguments


def _choose_entrypoints(unit: Any, entrypoint: str | None) -> list[str]:
    kernels = sorted(name for name, entry in unit.callables_table.items() if isinstance(entry, lp.CallableKernel))
    if entrypoint and entrypoint in kernels:
        return [entrypoint]
    # Any other name is left for the passes to make, as fusion does.
    if not unit.entrypoints and len(kernels) != 1:
        problem = f"there is no kernel '{entrypoint}'" if entrypoint else "choose a kernel with entrypoint="
        raise ArgumentError(problem + suggest(entrypoint or "", kernels))
    return sorted(unit.entrypoints) or kernels


def _needs_specializing(function: Any) -> bool:
    if isinstance(function, lp.CallableKernel):
        return any(argument.dtype is None or getattr(argument, "shape", ()) is None
                   for argument in function.subkernel.args)
    return is_external(function) and not function.arg_id_to_dtype


class UnitSource:
    def __init__(self, unit: Any, entrypoint: str | None) -> None:
        if isinstance(unit, lp.LoopKernel):
            unit = lp.make_program(unit)
        if not isinstance(unit, lp.TranslationUnit):
            raise TypeError(f"expected a TranslationUnit of Python loopy, not {type(unit).__name__}")
        self.entrypoints = _choose_entrypoints(unit, entrypoint)
        self.unit = unit
        found: dict[str, bool] = {}
        for name in self.entrypoints:
            for argument, is_input in find_open_arguments(unit[name]).items():
                found[argument] = found.get(argument, False) or is_input
        self.open_arguments: Mapping[str, bool] = found

    def render(self, dtypes: Mapping[str, str]) -> Text:
        if not any(_needs_specializing(function) for name, function in self.unit.callables_table.items()
                   if name not in self.entrypoints):
            with suppress(TypesNeededError):
                return self._write(self.unit, dtypes)
        return self._write(self._specialize(dtypes), {})

    def _write(self, unit: Any, dtypes: Mapping[str, str]) -> Text:
        blocks = []
        callees: list[str] = []
        for name in self.entrypoints:
            blocks.append(KernelWriter(unit, name, callees, dtypes).write())
        # Writing a callee may add others to the list.
        blocks += [KernelWriter(unit, name, callees, None).write() for name in callees]
        return Text("\n".join(blocks).encode(), ".knl", f"{self.entrypoints[0]}.knl")

    def _specialize(self, dtypes: Mapping[str, str]) -> Any:
        """Gives each callee the types and shapes of its calls."""
        unit = self.unit.with_entrypoints(frozenset(self.entrypoints))
        for name in self.entrypoints:
            kernel = unit[name]
            open_arguments = find_open_arguments(kernel)
            types = {argument.name: dtypes.get(argument.name) if argument.name in open_arguments else kernel.index_dtype
                     for argument in kernel.args if argument.dtype is None}
            unit = unit.with_kernel(lp.add_dtypes(kernel, {k: v for k, v in types.items() if v is not None}))
        try:
            unit = lp.infer_unknown_types(unit, expect_completion=True)
            if any(_needs_specializing(function) for name, function in unit.callables_table.items()
                   if name not in self.entrypoints):
                unit = infer_arg_descr(unit)
        except PythonLoopyError as error:
            raise CompileError(f"Python loopy cannot specialize the called functions: {error}") from error
        return unit
