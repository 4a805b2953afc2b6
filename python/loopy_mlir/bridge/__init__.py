"""Writes a translation unit of Python loopy as `.knl` text.

Python loopy's own inference and checks take longer than all of our compilation, so a kernel is written as it stands.
Only callees that must be specialized go through them.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

import loopy as lp
from loopy.diagnostic import LoopyError as PythonLoopyError
from loopy.preprocess import infer_arg_descr

from ..commands import Text
from ..errors import ArgumentError, CompileError, suggest
from .externals import Externals
from .kernels import KernelWriter
from .offsets import stated_offsets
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
    return isinstance(function, lp.CallableKernel) and any(
        argument.dtype is None or getattr(argument, "shape", ()) is None for argument in function.subkernel.args)


class UnitSource:
    def __init__(self, unit: Any, entrypoint: str | None, is_linked: bool = False) -> None:
        if isinstance(unit, lp.LoopKernel):
            unit = lp.make_program(unit)
        if not isinstance(unit, lp.TranslationUnit):
            raise TypeError(f"expected a TranslationUnit of Python loopy, not {type(unit).__name__}")
        self.entrypoints = _choose_entrypoints(unit, entrypoint)
        self.unit, self.is_linked = unit, is_linked
        #: The arrays whose offsets count from the first element that is passed.
        self.shifted: Collection[str] = ()
        #: The type of each array of structures that has been written, by its name, its word and its last extent.
        self.structures: dict[tuple[str, Any, tuple[int, ...]], Any] = {}
        found: dict[str, bool] = {}
        for name in self.entrypoints:
            for argument, is_input in find_open_arguments(unit[name]).items():
                found[argument] = found.get(argument, False) or is_input
        self.open_arguments: Mapping[str, bool] = found

    def with_arguments(self, dtypes: Mapping[str, Any], shifted: Collection[str]) -> UnitSource:
        """`dtypes` has types for open arguments that have no name in `.knl`."""
        unit = self.unit
        for name in self.entrypoints:
            unit = unit.with_kernel(lp.add_dtypes(unit[name], {
                argument: dtype for argument, dtype in dtypes.items() if argument in unit[name].arg_dict}))
        other = UnitSource(unit, self.entrypoints[0] if len(self.entrypoints) == 1 else None, self.is_linked)
        other.shifted = shifted
        return other

    def render(self, dtypes: Mapping[str, str]) -> Text:
        return self.write(dtypes)[0]

    def write(self, dtypes: Mapping[str, str], prepare: Callable[[KernelWriter], None] = lambda writer: None
              ) -> tuple[Text, list[KernelWriter]]:
        """Also returns the writers of the entry points. `prepare` sees each before it writes."""
        unit = self.unit
        if any(_needs_specializing(function) for name, function in unit.callables_table.items()
               if name not in self.entrypoints):
            unit, dtypes = self._specialize(dtypes), {}
        callees: list[str] = []
        externals = Externals(unit, self.is_linked)
        writers = [KernelWriter(unit, name, callees, externals, dtypes) for name in self.entrypoints]
        for writer in writers:
            prepare(writer)
            found = writer.expressions.aggregates
            writer.expressions.shifts = {array: offset for array, offset in stated_offsets(writer.kernel.args).items()
                                         if array in self.shifted}
            self.structures |= {(array, word, (found.length(array),)): found.dtypes[array]
                                for array, word in found.words.items()}
        blocks = [writer.write() for writer in writers]
        # Writing a callee may add others to the list.
        blocks += [KernelWriter(unit, name, callees, externals, None).write() for name in callees]
        return Text("\n".join(blocks + externals.blocks).encode(), ".knl", f"{self.entrypoints[0]}.knl",
                    c_code=externals.c_code()), writers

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
