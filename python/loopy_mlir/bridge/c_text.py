"""C for a client that compiles and calls it itself. The function has the parameters that Python loopy would give it."""

from __future__ import annotations

from typing import Any

import islpy as isl
import loopy as lp
from loopy.kernel.data import ConcurrentTag
from loopy.preprocess import make_args_for_offsets_and_strides

from ..cache import run_cached
from ..commands import Command
from ..errors import UnsupportedError
from . import UnitSource
from .glue import Glue
from .kernels import KernelWriter


def _check(unit: Any) -> None:
    if len(unit.entrypoints) != 1 or unit.target.fortran_abi:
        raise UnsupportedError("C text is made for one entry point, and not for Fortran's convention")
    for function in unit.callables_table.values():
        if not isinstance(function, lp.CallableKernel):
            continue
        kernel = function.subkernel
        if any(getattr(instruction, "synchronization_kind", "") == "global" for instruction in kernel.instructions):
            raise UnsupportedError("a global barrier would need several functions in C")
        for name, temporary in kernel.temporary_variables.items():
            if temporary.address_space == lp.AddressSpace.GLOBAL and temporary.initializer is None:
                raise UnsupportedError(f"the global temporary '{name}' would be a parameter in C")
        for name in kernel.all_inames():
            if any(hasattr(tag, "axis") for tag in kernel.iname_tags_of_type(name, ConcurrentTag)):
                raise UnsupportedError(f"C has no hardware axis for '{name}'")
        for array in kernel.args:
            if not all(hasattr(axis, "stride") for axis in getattr(array, "dim_tags", None) or ()):
                raise UnsupportedError(f"C text does not take the `sep` and `vec` axes of '{array.name}'")


def _find_passed(writer: KernelWriter) -> list[str]:
    """The arguments that are used, and then those that only their layouts name."""
    kernel = writer.kernel
    used, inames = set(writer.expressions.used), set(writer.expressions.reduced)
    for instruction in kernel.instructions:
        inames |= instruction.within_inames
        if isinstance(instruction, lp.CInstruction):
            used |= instruction.dependency_names()
    for domain in writer.domains:
        if not inames.isdisjoint(domain.get_var_names(isl.dim_type.set)):
            used.update(domain.get_var_names(isl.dim_type.param))
    passed = [argument.name for argument in kernel.args if argument.name in used]
    sizes = {size for name in used & writer.types.variables.keys()
             for size in kernel.get_var_descriptor(name).supporting_names()}
    return passed + sorted((sizes & kernel.arg_dict.keys()) - used)


def _write_entry(writer: KernelWriter) -> str:
    kernel, passed = writer.kernel, _find_passed(writer)
    c_type, written = Glue(writer.expressions, False).c_type, kernel.get_written_variables()
    parameters, arguments = [], []
    for name in passed:
        pointer = "" if isinstance(kernel.arg_dict[name], lp.ValueArg) else " const" * (name not in written) + " *"
        parameters.append(f"{c_type(writer.types.variables[name])}{pointer} {name}")
    for argument in kernel.args:
        name, dtype = argument.name, writer.types.variables[argument.name]
        assert dtype is not None
        value = name if name in passed else "0"
        if not isinstance(argument, lp.ValueArg):
            arguments.append(f"(void *){value}")
        else:
            arguments += ([f"__real__ {value}", f"__imag__ {value}"] if dtype.kind == "c"
                          else [f"(uint64_t){value}" if dtype.metadata else value])
    # The extents that the kernel does not know bound nothing.
    arguments += ["INT32_MAX"] * len(writer.added)
    return (f"\nvoid {kernel.name}({', '.join(parameters) or 'void'})\n{{\n"
            f"  if ({writer.name}({', '.join(arguments)})) {{\n"
            f'    fputs("{kernel.name}: an access is out of bounds, or a temporary has no memory\\n", stderr);\n'
            "    abort();\n  }\n}\n")


def _prepare(writer: KernelWriter) -> None:
    """The caller passes no lengths."""
    writer.name = f"body_of_{writer.name}"
    writer.unchecked.append("lengths")


def write_c(unit: Any) -> str:
    """For a `CTarget`, with the client's preambles."""
    _check(unit)
    (name,) = unit.entrypoints
    source = UnitSource(unit.with_kernel(make_args_for_offsets_and_strides(unit[name])), name)
    if missing := [argument for argument, is_input in source.open_arguments.items() if is_input]:
        raise UnsupportedError(f"the type of '{missing[0]}' is not known")
    text, (writer,) = source.write({}, _prepare)
    entry = _write_entry(writer)
    body = run_cached(Command("loopy-compile", ["--emit=c"]), text, "kernel.c").read_text("utf-8")
    # Otherwise a compiler would make its code twice.
    body = body.replace(f"\nint {writer.name}(", f"\nstatic int {writer.name}(", 1)
    # The client's macros must not reach the kernel's names.
    return body + "\n" + writer.expressions.externals.c_code(entry)
