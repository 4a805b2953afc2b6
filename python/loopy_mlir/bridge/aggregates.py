"""Takes apart structures and OpenCL's short vectors. The scalars of one, in the order of memory, are its *parts*."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import loopy as lp
import numpy as np
import pymbolic.primitives as p
from loopy.kernel.array import ArrayBase, FixedStrideArrayDimTag
from loopy.target.opencl import vec

from ..errors import UnsupportedError
from .arithmetic import Level, Type, Written, cast, real_part
from .names import fresh_name, type_name

GENERATOR = re.compile(r"(philox|threefry)([24])x(32|64)(_f32|_f64)?")
CONSTRUCTOR = re.compile(r"make_(u?char|u?short|u?int|u?long|float|double)(2|3|4|8|16)")


class Part(NamedTuple):
    #: The fields that lead to it.
    path: tuple[str, ...]
    dtype: np.dtype[Any]
    offset: int

    def of(self, value: Any) -> Any:
        """From an array or a scalar of NumPy."""
        return functools.reduce(lambda whole, field: whole[field], self.path, value)


def is_aggregate(dtype: Type) -> bool:
    return dtype is not None and dtype.names is not None


@functools.cache
def parts_of(dtype: np.dtype[Any]) -> list[Part]:
    if dtype.names is None or dtype.fields is None:
        return [Part((), dtype, 0)]
    is_vector = dtype.names[:2] == ("s0", "s1")
    return [Part((name, *part.path), part.dtype, dtype.fields[name][1] + part.offset)
            for name in dtype.names if not (is_vector and name.startswith("padding")) for part in parts_of(dtype[name])]


def numbers_of(dtype: Type) -> Sequence[int | None]:
    """Those of its parts, or None for a scalar."""
    return range(len(parts_of(dtype))) if dtype is not None and dtype.names else [None]


def field_of(dtype: np.dtype[Any], lookup: Any) -> tuple[np.dtype[Any], int]:
    """The type of a field, and the number of its first part."""
    if dtype.fields is None or lookup.name not in dtype.fields:
        raise UnsupportedError(f"the field '{lookup}' (Lookup) is not in the type {dtype}")
    field, offset, *_ = dtype.fields[lookup.name]
    return field, [part.offset for part in parts_of(dtype)].index(offset)


def result_types(function: str) -> list[Type]:
    """The vectors that a constructor or a generator gives. Empty for other functions."""
    if CONSTRUCTOR.fullmatch(function):
        return [getattr(vec, function.removeprefix("make_"))]
    if found := GENERATOR.fullmatch(function):
        word = f"uint{found[3]}"
        return [vec.types[np.dtype(scalar), int(found[2])]
                for scalar in (f"float{found[4][2:]}" if found[4] else word, word)]
    return []


def word_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """An array of structures is passed where it lies, as one of these with one more axis."""
    reals = {real_part(part.dtype) for part in parts_of(dtype)}
    size = math.gcd(dtype.itemsize, *(part.offset for part in parts_of(dtype)), *(real.itemsize for real in reals))
    word = reals.pop()
    return word if not reals and word.itemsize == size else np.dtype(f"u{size}")


def _words(part: Part, word: np.dtype[Any]) -> range:
    return range(part.offset // word.itemsize, (part.offset + part.dtype.itemsize) // word.itemsize)


def join_words(dtype: np.dtype[Any], words: Sequence[Written]) -> Written:
    """The number that these words hold."""
    if dtype.kind == "c":
        half = len(words) // 2
        real, imaginary = join_words(real_part(dtype), words[:half]), join_words(real_part(dtype), words[half:])
        return Written(f"complex({real.text}, {imaginary.text})", Level.ATOM, dtype)
    if words[0].dtype == dtype or dtype.kind == "b":
        return cast(words[0], dtype)
    bits, width = np.dtype(f"u{dtype.itemsize}"), 8 * dtype.itemsize // len(words)
    text = " | ".join(cast(word, bits).text + (f" << {k * width}" if k else "") for k, word in enumerate(words))
    return Written(f"bitcast({dtype.name}, {text})", Level.ATOM, dtype)


def split_words(value: Written, dtype: np.dtype[Any], word: np.dtype[Any]) -> list[Written]:
    """The words that hold `value` as a `dtype`."""
    value = cast(value, dtype)
    if dtype.kind == "c":
        return [piece for half in ("real", "imag") for piece in split_words(
            Written(f"{half}({value.text})", Level.ATOM, real_part(dtype)), real_part(dtype), word)]
    if dtype == word or dtype.kind == "b":
        return [value]
    return [Written(f"bitcast(uint{8 * dtype.itemsize}, {value.text}) >> {8 * start}", Level.SHIFT, None)
            for start in range(0, dtype.itemsize, word.itemsize)]


def name_parts(kernel: Any, name: str, dtype: np.dtype[Any]) -> dict[str, Part]:
    """The variables that stand for a temporary or a scalar argument."""
    taken = set(kernel.all_variable_names()) - {name}
    return {fresh_name("__".join([name, *part.path]), taken): part for part in parts_of(dtype)}


class Aggregates:
    """The variables of such types."""

    def __init__(self, kernel: Any, dtypes: Mapping[str, Type], taken: set[str]) -> None:
        self.dtypes = {name: dtype for name, dtype in dtypes.items() if dtype is not None and is_aggregate(dtype)}
        #: The word of each array argument, and the names of the parts of each other variable.
        self.words: dict[str, np.dtype[Any]] = {}
        self.names: dict[str, list[str]] = {}
        for name, dtype in self.dtypes.items():
            for part in parts_of(dtype):
                type_name(part.dtype, f"'{'.'.join([name, *part.path])}'")
            if isinstance(kernel.arg_dict.get(name), ArrayBase):
                self.words[name] = word_type(dtype)
            else:
                self.names[name] = list(name_parts(kernel, name, dtype))
                taken.update(self.names[name])

    def length(self, name: str) -> int:
        return self.dtypes[name].itemsize // self.words[name].itemsize

    def words_of(self, name: str, part: int) -> range:
        """The subscripts on the last axis."""
        return _words(parts_of(self.dtypes[name])[part], self.words[name])

    def declare(self, variable: Any, run_time: Callable[[Any, str], str]) -> list[Any]:
        """The variables that stand for one. `run_time` adds a scalar argument for a size."""
        name = variable.name
        if name not in self.dtypes:
            return [variable]
        if name in self.names:
            if getattr(variable, "base_storage", None):
                raise UnsupportedError(f"the structure or vector '{name}' cannot have a base storage")
            table = getattr(variable, "initializer", None)
            return [variable.copy(name=scalar, dtype=lp.to_loopy_type(part.dtype),
                                  **({} if table is None else {"initializer": part.of(table)}))
                    for scalar, part in zip(self.names[name], parts_of(self.dtypes[name]), strict=True)]
        if variable.shape is lp.auto or not all(hasattr(axis, "stride") for axis in variable.dim_tags or ()):
            raise UnsupportedError(f"the array of structures or vectors '{name}' needs a shape and strides")

        def in_words(size: Any, suffix: str) -> Any:
            size = run_time(variable, suffix) if size is lp.auto else size or 0
            return size and (p.Variable(size) if isinstance(size, str) else size) * self.length(name)

        shape = (None,) * len(variable.dim_tags or [None]) if variable.shape is None else variable.shape
        strides = [in_words(axis.stride, f"stride{k}") for k, axis in enumerate(variable.dim_tags or ())]
        return [variable.copy(
            dtype=lp.to_loopy_type(self.words[name]), shape=(*shape, self.length(name)), dim_names=None,
            offset=in_words(variable.offset, "offset"),
            dim_tags=tuple(map(FixedStrideArrayDimTag, [*(strides or [self.length(name)] * len(shape)), 1])))]
