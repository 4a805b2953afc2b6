"""Writes the declarations of arguments, temporaries and tables."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import loopy as lp
import numpy as np
import pymbolic.primitives as p
from loopy.kernel.array import ArrayBase, FixedStrideArrayDimTag, SeparateArrayArrayDimTag, VectorArrayDimTag
from loopy.symbolic import get_dependencies
from loopy.types import AtomicType

from ..errors import UnsupportedError
from .arithmetic import INT32, Type
from .expressions import ExpressionWriter
from .literals import write_plain
from .names import check_name, fresh_name, is_name, numpy_type, type_name

_SPACES = {lp.AddressSpace.PRIVATE: "private", lp.AddressSpace.LOCAL: "local", lp.AddressSpace.GLOBAL: "global"}


def _find_parameters(kernel: Any) -> set[str]:
    """The names in domains, shapes, strides and offsets."""
    names = set(kernel.all_params())
    for array in (*kernel.args, *kernel.temporary_variables.values()):
        if isinstance(array, ArrayBase):
            strides = [getattr(axis, "stride", None) for axis in array.dim_tags or ()]
            for size in (*(array.shape if isinstance(array.shape, tuple) else ()), *strides, array.offset):
                if isinstance(size, (str, p.ExpressionNode)):
                    names |= {size} if isinstance(size, str) else get_dependencies(size)
    return names


def _arguments(kernel: Any) -> list[Any]:
    """Preprocessing adds an argument for each part of an array with `sep` axes. Here that array stays whole."""
    parts = {name for argument in kernel.args if (split := getattr(argument, "_separation_info", None))
             for name in split.subarray_names.values()}
    return [argument for argument in kernel.args if argument.name not in parts]


def find_open_arguments(kernel: Any) -> dict[str, bool]:
    """The arguments whose types a call decides, and for each whether it is an input."""
    untyped = [argument for argument in _arguments(kernel) if argument.dtype in (None, lp.auto)]
    parameters = _find_parameters(kernel) if untyped else set()
    return {argument.name: bool(argument.is_input) for argument in untyped if argument.name not in parameters}


def find_given_types(kernel: Any, dtypes: Mapping[str, Any]) -> dict[str, Type]:
    """Of the arguments that the kernel has no types for. NumPy may not know `bfloat16`."""
    is_open = find_open_arguments(kernel)
    return {argument.name: numpy_type(dtypes[argument.name] if argument.name in is_open else kernel.index_dtype)
            for argument in kernel.args if argument.dtype in (None, lp.auto)
            and (argument.name not in is_open or str(dtypes.get(argument.name)) not in ("None", "bfloat16"))}


def _factors(size: Any) -> tuple[int, list[str]]:
    """A product, in a form that does not depend on the order of its factors."""
    if isinstance(size, (int, np.integer)):
        return int(size), []
    if not isinstance(size, p.Product):
        return 1, [repr(size)]
    parts = [_factors(child) for child in size.children]
    return math.prod(number for number, _ in parts), sorted(other for _, others in parts for other in others)


def _is_dense(shape: Sequence[Any], strides: Sequence[Any]) -> bool:
    """Whether the axes follow each other without gaps, the first being the fastest."""
    return all(_factors(stride) == _factors(p.Product(tuple(shape[:axis]))) for axis, stride in enumerate(strides))


def _byte_range(temporary: Any) -> tuple[float, float]:
    """Where a temporary lies in its base storage. All of it, unless constants say where."""
    strides = [getattr(axis, "stride", None) for axis in temporary.dim_tags or ()]
    shape = temporary.shape if isinstance(temporary.shape, tuple) else (None,)
    if temporary.dtype is None or len(shape) != len(strides) or not all(
            isinstance(size, (int, np.integer)) and size >= 0 for size in (temporary.offset, *shape, *strides)):
        return 0, math.inf
    last = temporary.offset + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    return temporary.offset * temporary.dtype.itemsize, (last + 1) * temporary.dtype.itemsize


def _find_sharing(temporaries: Sequence[Any]) -> set[str]:
    """Those that overlap another. The checks take any two in one storage to do so, but a client may only pack them."""
    storages: dict[str, dict[str, tuple[float, float]]] = {}
    for temporary in temporaries:
        storages.setdefault(temporary.base_storage or temporary.name, {})[temporary.name] = _byte_range(temporary)
    return {name for ranges in storages.values() for name, (start, end) in ranges.items()
            if any(other != name and start < stop and begin < end for other, (begin, stop) in ranges.items())}


class VariableWriter:
    """`dtypes` has the types of open arguments, and is None for a callee. `added` gets the new ones for sizes."""

    def __init__(self, expressions: ExpressionWriter, dtypes: Mapping[str, Any] | None, added: list[str]) -> None:
        self.kernel = kernel = expressions.kernel
        self.expressions, self.dtypes = expressions, dtypes
        self.index_type = type_name(kernel.index_dtype, "indices")
        self.storages = {temporary.base_storage for temporary in kernel.temporary_variables.values()}
        self.added = added

    def write(self) -> list[str]:
        """Comes after the instructions, as it leaves out the temporaries that they do not use."""
        declare = self.expressions.aggregates.declare
        lines = [self._argument(part) for argument in _arguments(self.kernel)
                 for part in declare(argument, self._run_time)]
        lines += [f"arg {name}: {self.index_type}" for name in self.added]
        used = self.expressions.used | self.kernel.all_params()
        temporaries = [part for name, temporary in sorted(self.kernel.temporary_variables.items()) if name in used
                       for part in declare(temporary, self._run_time)]
        sharing = _find_sharing(temporaries) if self.storages - {None} else set()
        return lines + [self._temporary(temporary, temporary.name in sharing) for temporary in temporaries]

    def _head(self, keyword: str, variable: Any) -> str:
        name = check_name(variable.name)
        if name in self.expressions.counts:
            dtype = "int8"
        elif variable.dtype not in (None, lp.auto):
            dtype = type_name(variable.dtype, f"'{name}'")
        elif (inferred := self.expressions.types.variables[name]) is None:
            dtype = (self.dtypes or {}).get(name, "auto") if keyword == "arg" else "auto"
        elif keyword == "temp" and inferred == INT32 and name not in self.expressions.addressed:
            dtype = "auto"
        else:
            dtype = type_name(inferred, f"'{name}'")
        return f"{keyword} {name}: {dtype}"

    def _argument(self, argument: Any) -> str:
        if isinstance(argument, lp.ImageArg):
            raise UnsupportedError(f"the image '{argument.name}' (ImageArg) has no equivalent; use a GlobalArg")
        if isinstance(argument, lp.ValueArg):
            return self._head("arg", argument)
        if self.dtypes is not None and getattr(argument, "address_space", None) == lp.AddressSpace.LOCAL:
            raise UnsupportedError(f"the argument '{argument.name}' in local memory has no equivalent; "
                                   "use a temporary")
        if argument.name in self.storages:
            raise UnsupportedError(f"base storage in the argument '{argument.name}' has no equivalent")
        if argument.name in self.expressions.shifts:
            argument = argument.copy(offset=0)
        roles = [role for role in ("input", "output") if getattr(argument, f"is_{role}")]
        return self._head("arg", argument) + self._layout(argument, roles, self.dtypes is not None)

    def _temporary(self, temporary: Any, is_sharing: bool) -> str:
        if temporary.initializer is not None:
            if not temporary.read_only:
                raise UnsupportedError(f"the temporary '{temporary.name}' has an initializer, so it must be read-only")
            table = temporary.initializer
            head = self._head("const", temporary if temporary.dtype else temporary.copy(dtype=table.dtype))
            return f"{head}[{', '.join(map(str, table.shape))}] = {write_plain(table.tolist())}"
        attributes = [f"space={_SPACES[temporary.address_space]}"] if temporary.address_space in _SPACES else []
        if is_sharing:
            attributes.append(f"base_storage={check_name(temporary.base_storage or temporary.name)}")
        elif temporary.base_storage:
            temporary = temporary.copy(offset=0)
        return self._head("temp", temporary) + self._layout(temporary, attributes, True)

    def _run_time(self, array: Any, suffix: str) -> str:
        if isinstance(array, lp.TemporaryVariable):
            raise UnsupportedError(f"the {suffix.rstrip('0123456789')} of the temporary '{array.name}' is not known")
        self.added.append(fresh_name(f"{array.name}_{suffix}", self.expressions.taken))
        return self.added[-1]

    def _layout(self, array: Any, attributes: list[str], owns_layout: bool) -> str:
        """The brackets and braces. The arrays of a callee lie wherever their caller has them."""
        shape = (None,) * len(array.dim_tags or [None]) if array.shape is None else array.shape
        brackets = ""
        if shape is not lp.auto:
            order = self._order(array, shape) if owns_layout and array.dim_tags else []
            may_omit_first = not order or order[0].startswith("strides")
            extents = [self.expressions.write_size(extent) if extent is not None
                       else "?" if axis == 0 and may_omit_first else self._run_time(array, f"shape{axis}")
                       for axis, extent in enumerate(shape)]
            brackets, attributes = f"[{', '.join(extents)}]", attributes + order
        if owns_layout and array.offset is lp.auto and not isinstance(array, lp.TemporaryVariable):
            attributes.append(f"offset={self._run_time(array, 'offset')}")
        elif owns_layout and array.offset not in (0, None, lp.auto):
            attributes.append(f"offset={self.expressions.write_size(array.offset)}")
        if array.dim_names and all(name and is_name(name) for name in array.dim_names):
            attributes.append(f"axis_names={':'.join(array.dim_names)}")
        if isinstance(array.dtype, AtomicType) or array.for_atomic:
            attributes.append("atomic")
        return brackets + (f" {{{', '.join(attributes)}}}" if attributes else "")

    def _strides(self, array: Any, strides: Sequence[Any]) -> str:
        return "strides=" + ":".join(self._run_time(array, f"stride{axis}") if stride is lp.auto
                                     else self.expressions.write_size(stride) for axis, stride in enumerate(strides))

    def _order(self, array: Any, shape: Sequence[Any]) -> list[str]:
        axes = array.dim_tags
        if all(isinstance(axis, FixedStrideArrayDimTag) for axis in axes):
            strides = [axis.stride for axis in axes]
            if _is_dense(shape[::-1], strides[::-1]):
                return []
            if _is_dense(shape, strides):
                return ["order=F"]
            return [self._strides(array, strides)]
        if not any(isinstance(axis, SeparateArrayArrayDimTag) for axis in axes):
            # A vector of three has room for four.
            strides = [getattr(axis, "stride", 1) for axis in axes]
            order = sorted(range(len(axes)), key=lambda k: (getattr(axes[k], "layout_nesting_level", -1) or 0, -k))
            if not _is_dense([shape[k] for k in order], [strides[k] for k in order]):
                return [self._strides(array, strides)]
        special = {VectorArrayDimTag: "vec", SeparateArrayArrayDimTag: "sep"}
        nested = sorted((position for position, axis in enumerate(axes) if type(axis) not in special),
                        key=lambda position: (axes[position].layout_nesting_level or 0, -position))
        return ["axes=" + ":".join(special.get(type(axis)) or f"N{nested.index(position)}"
                                   for position, axis in enumerate(axes))]
