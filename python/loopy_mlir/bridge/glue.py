"""The parameters of a C function that stands between a kernel and a client's code."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import loopy as lp
import numpy as np
import pymbolic.primitives as p

from ..errors import UnsupportedError
from .arithmetic import INT32, INT64, Type, Written, cast, real_part
from .names import loopy_type, numpy_type, opaque_name

if TYPE_CHECKING:
    from .expressions import ExpressionWriter

C_TYPES = {"float32": "float", "float64": "double", "bool": "bool",
           **{f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)}}
_NOT_NAMES = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?:\.|->)\s*\w+""", re.DOTALL)


def passed_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Kernels have no unsigned or narrow parameters for C."""
    return real_part(dtype) if dtype.kind in "fc" else INT64 if dtype.itemsize == 8 else INT32


class Glue:
    """One C function. It also stands in for Python loopy's mapper, where a callable emits its own call."""

    def __init__(self, writer: ExpressionWriter, is_opencl: bool) -> None:
        self.writer, self.is_opencl = writer, is_opencl
        #: For each parameter: its type, what the kernel passes, and for an address its role.
        self.parameters: list[tuple[np.dtype[Any], str, str]] = []
        self.before: list[str] = []
        self.after: list[str] = []
        #: What stands for the addresses that a call passes.
        self.places: dict[Any, str] = {}

    def c_type(self, dtype: Type) -> str:
        if dtype is None:
            raise UnsupportedError("C code needs the types of all that it gets")
        if opaque_name(dtype):
            return opaque_name(dtype)
        if dtype.kind == "c":
            real = C_TYPES[real_part(dtype).name]
            return f"c{real}_t" if self.is_opencl else f"{real} _Complex"
        if dtype.name not in C_TYPES:
            raise UnsupportedError(f"C code cannot take or give the type {dtype}")
        return C_TYPES[dtype.name]

    def _add(self, dtype: np.dtype[Any], text: str, role: str = "") -> str:
        self.parameters.append((dtype, text, role))
        return f"loopy_{len(self.parameters) - 1}"

    def pass_value(self, value: Written, dtype: Type, name: str = "") -> str:
        """Declares a constant in C, and returns its name."""
        c_type, name = self.c_type(dtype), name or f"loopy_value{len(self.before)}"
        assert dtype is not None
        value, passed = cast(value, dtype), passed_type(dtype)
        if dtype.kind == "c":
            parts = ", ".join(self._add(passed, f"{part}({value.text})") for part in ("real", "imag"))
            number = f"{c_type[:-2]}_new({parts})" if self.is_opencl else f"__builtin_complex({parts})"
        else:
            number = f"({c_type}){self._add(passed, cast(value, passed).text)}"
        self.before.append(f"{c_type} const {name} = {number};")
        return name

    def pass_address(self, part: Written, role: str) -> str:
        """`role` is `input`, `output` or both."""
        c_type = self.c_type(part.dtype)
        assert part.dtype is not None
        return f"(({c_type} *){self._add(part.dtype, part.text, role)})"

    def pass_names(self, code: str, inames: Mapping[str, Any], targets: Sequence[Any], reads: frozenset[str]) -> None:
        """Declares those of the kernel's names that `code` has, as Python loopy's C would."""
        writer = self.writer
        words = dict.fromkeys(re.findall(r"\b[A-Za-z_]\w*", _NOT_NAMES.sub(" ", code)))
        if jumps := sorted(words.keys() & {"return", "goto"}):
            raise UnsupportedError(f"a C snippet cannot leave the kernel with '{jumps[0]}'")
        written: dict[str, list[Any]] = {}
        for target in targets:
            written.setdefault(getattr(target, "aggregate", target).name, []).append(target)
        for name in {**words, **written}:
            if name in inames:
                self.pass_value(writer.visit(inames[name], INT32), writer.types.index_type, name)
            elif name in writer.types.variables:
                self._pass_variable(name, written.get(name, []), name in reads)

    def _pass_variable(self, name: str, targets: Sequence[Any], is_read: bool) -> None:
        writer, variable = self.writer, self.writer.kernel.get_var_descriptor(name)
        dtype = writer.types.variables[name]
        c_type, whole = self.c_type(dtype), p.Variable(name)
        is_scalar = isinstance(variable, lp.ValueArg) or (
            isinstance(variable, lp.TemporaryVariable) and variable.shape == () and not variable.base_storage
            and variable.address_space != lp.AddressSpace.GLOBAL)
        role = "input" if not targets else "input, output" if is_read else "output"
        if is_scalar and not targets:
            self.pass_value(writer.visit(whole, None), dtype, name)
        elif is_scalar:
            address = self.pass_address(writer.visit(whole, None), role)
            self.before.append(f"{c_type} {name} = *{address};")
            self.after.append(f"*{address} = {name};")
        elif variable.offset:
            raise UnsupportedError(f"a C snippet cannot use '{name}', which has an offset")
        else:
            is_sized = isinstance(variable.shape, tuple) and None not in variable.shape
            if not targets and not is_sized and name not in writer.kernel.get_written_variables():
                whole = whole[(0,) * len(variable.dim_tags or [0])]
            first, *others = targets or [whole]
            address = self.pass_address(writer.visit(first, None), role)
            if targets and isinstance(first, p.Subscript):
                position = p.Sum(writer.flat_terms(name, first.index_tuple))
                address += " - " + self._add(INT64, writer.write_index(position))
            self.before.append(f"{c_type} {'' if targets else 'const '}*const {name} = {address};")
            for other in others:
                self.pass_address(writer.visit(other, None), role)
        if not is_scalar or targets:
            writer.addressed.add(name)

    def c_parameters(self) -> list[tuple[str, str]]:
        return [("int64_t" if role else C_TYPES[dtype.name], f"loopy_{position}")
                for position, (dtype, _, role) in enumerate(self.parameters)]

    def infer_type(self, node: Any) -> Any:
        dtype = self.writer.types.of(node)
        self.c_type(dtype)
        assert dtype is not None
        return loopy_type(dtype)

    def rec(self, node: Any, type_context: Any = None, needed_type: Any = None) -> Any:
        if node in self.places:
            return p.Variable(self.places[node])
        if type(node) is p.Variable and node.name not in self.writer.taken and (
                symbol := self.writer.functions.find_symbol(node.name)):
            return p.Variable(symbol[1])
        dtype = numpy_type(needed_type or self.infer_type(node))
        return p.Variable(self.pass_value(self.writer.visit_as(node, dtype), dtype))

    def __call__(self, node: Any, prec: Any = None, type_context: Any = None, needed_dtype: Any = None) -> Any:
        return SimpleNamespace(expr=self.rec(node, type_context, needed_dtype))
