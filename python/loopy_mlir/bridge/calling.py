"""Takes the arguments of a call as Python loopy's executors do, where kernels have no such kind of argument."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import loopy as lp
import numpy as np
import pymbolic
from loopy.kernel.array import SeparateArrayArrayDimTag
from loopy.symbolic import get_dependencies
from loopy.types import OpaqueType

from ..errors import ArgumentError
from ..kernel import Kernel
from ..signature import Signature
from . import UnitSource, aggregates
from .offsets import stated_offsets


def _as_words(name: str, array: Any, dtype: np.dtype[Any]) -> Any:
    if not isinstance(array, np.ndarray):
        return array
    if array.dtype != dtype:
        raise ArgumentError(f"'{name}' has the type {array.dtype}, but the kernel needs {dtype}")
    return array[..., None].view(aggregates.word_type(dtype))


def _as_parts(parts: Any, rank: int) -> Any:
    """Nested lists of arrays become an array of arrays."""
    shape, flat = [], [parts]
    for _ in range(rank):
        shape.append(len(flat[0]))
        if not all(isinstance(item, (list, tuple)) and len(item) == shape[-1] > 0 for item in flat):
            return parts
        flat = [part for item in flat for part in item]
    if not all(isinstance(part, np.ndarray) for part in flat):
        return parts
    return np.fromiter(flat, object).reshape(shape)


class UnitKernel(Kernel):
    """`build` compiles a source. Types of structures and offsets other than 0 each have a kernel of their own."""

    def __init__(self, source: UnitSource, build: Callable[[UnitSource], Kernel]) -> None:
        self._build, self._source = build, source
        self._kernels: dict[tuple[Any, ...], tuple[UnitSource, Kernel]] = {(): (source, build(source))}
        self._changes: dict[str, Any] = {}
        self._arguments = {argument.name: argument for name in source.entrypoints
                           for argument in source.unit[name].args}
        self._offsets = stated_offsets(self._arguments.values())
        self._extents = {name for argument in self._arguments.values() if self._offsets
                         and isinstance(getattr(argument, "shape", None), tuple)
                         for extent in argument.shape if extent is not None for name in get_dependencies(extent)}
        self._separate = {name: rank for name, argument in self._arguments.items() if (rank := sum(
            isinstance(axis, SeparateArrayArrayDimTag) for axis in getattr(argument, "dim_tags", None) or ()))}
        self._opaque = [name for name, argument in self._arguments.items()
                        if isinstance(argument, lp.ValueArg) and isinstance(argument.dtype, OpaqueType)]

    def __call__(self, /, **arguments: Any) -> dict[str, Any]:
        values = {name: value for name, value in arguments.items() if value is not None}
        given = dict(values)
        for name in self._separate.keys() & values.keys():
            if isinstance(values[name], (list, tuple)):
                values[name] = _as_parts(values[name], self._separate[name])
        for name in self._opaque:
            if hasattr(values.get(name), "value"):
                values[name] = values[name].value or 0
        source, kernel = self._choose_source(values)
        for name, value in list(values.items()):
            dtype = getattr(value, "dtype", None)
            if isinstance(dtype, np.dtype) and dtype.names:
                values |= self._take_apart(source, name, values.pop(name))
        outputs = kernel(**values)
        for name, value in outputs.items():
            if name in given:
                outputs[name] = given[name]
            elif isinstance(value, np.ndarray) and (
                    dtype := source.structures.get((name, value.dtype, value.shape[-1:]))):
                outputs[name] = value.view(dtype)[..., 0]
        return outputs

    def _take_apart(self, source: UnitSource, name: str, value: Any) -> dict[str, Any]:
        if name not in self._arguments:
            return {name: value}
        declared = self._arguments[name].dtype
        dtype = value.dtype if declared is None else declared.numpy_dtype
        if not isinstance(self._arguments[name], lp.ValueArg):
            return {name: _as_words(name, value, dtype)}
        if value.dtype != dtype:
            raise ArgumentError(f"'{name}' has the type {value.dtype}, but the kernel needs {dtype}")
        kernel = next(source.unit[entry] for entry in source.entrypoints if name in source.unit[entry].arg_dict)
        return {scalar: part.of(value) for scalar, part in aggregates.name_parts(kernel, name, dtype).items()}

    def _is_shifted(self, values: Mapping[str, Any], offset: Any) -> bool:
        """A name that is not passed is 0, unless it follows from a shape."""
        names = get_dependencies(offset)
        return not self._extents.isdisjoint(names - values.keys()) or bool(
            pymbolic.evaluate(offset, {name: values.get(name, 0) for name in names}) != 0)

    def _choose_source(self, values: Mapping[str, Any]) -> tuple[UnitSource, Kernel]:
        structures = {name: dtype for name in self._source.open_arguments
                      if getattr(dtype := getattr(values.get(name), "dtype", None), "names", None)}
        shifted = [name for name, offset in self._offsets.items() if self._is_shifted(values, offset)]
        key = (*structures.items(), *shifted)
        if key not in self._kernels:
            source = self._source.with_arguments(structures, shifted)
            self._kernels[key] = source, self._build(source).with_options(**self._changes)
        return self._kernels[key]

    def with_structure_types(self, kernel: Any) -> Any:
        """`kernel`, with the inferred types that the signature cannot tell."""
        inferred = {name: dtype for (name, *_), dtype in self._source.structures.items()
                    if kernel.arg_dict[name].dtype is None}
        return lp.add_dtypes(kernel, inferred) if inferred else kernel

    def with_options(self, **changes: Any) -> Kernel:
        other = copy.copy(self)
        other._changes = self._changes | {name: value for name, value in changes.items() if value is not None}
        other._kernels = {key: (source, kernel.with_options(**changes))
                          for key, (source, kernel) in self._kernels.items()}
        return other

    def synchronize(self) -> None:
        for _, kernel in list(self._kernels.values()):
            kernel.synchronize()

    @property
    def signature(self) -> Signature:
        return self._kernels[()][1].signature

    @property
    def path(self) -> Path:
        return self._kernels[()][1].path
