"""Passes the buffers and the numbers of an executor's call to a compiled kernel."""

from __future__ import annotations

import ctypes
import itertools
import struct
from collections.abc import Mapping, Sequence
from typing import Any

from ..calls import EntryPoint
from ..errors import ArgumentError, BoundsError
from ..layouts import Layout
from ..signature import ITEM_SIZES, Argument, evaluate
from .places import DeclinedError, Memory, Place, Session

#: The index of one part of an array on each of its `sep` axes, as pairs of the axis and the index.
Part = tuple[tuple[int, int], ...]

_FORMATS = {"bool": "?", "int8": "b", "int16": "h", "int32": "i", "int64": "q", "uint8": "B", "uint16": "H",
            "uint32": "I", "uint64": "Q", "float16": "e", "float32": "f", "float64": "d", "complex64": "ff",
            "complex128": "dd"}
_SLOT_BYTES = 16


class Launcher:
    """The invoker gives it the arrays and the scalars, each in the order of the signature.

    For an array with `sep` axes it gives a list of the parts with their offsets, and for a complex scalar two numbers.
    """

    def __init__(self, entry: EntryPoint, parts: Mapping[str, tuple[Part, ...]], place: Place) -> None:
        self.entry, self.parts, self.place = entry, parts, place
        arguments = entry.signature.arguments
        self.arrays = [argument for argument in arguments if argument.shape is not None]
        scalars = [argument for argument in arguments if argument.shape is None]
        self.scalar_names = [scalar.name for scalar in scalars for _ in _FORMATS[scalar.dtype]]
        #: One block holds a `loopy_argument` for each argument, and after those a slot for each scalar.
        self.block_type = ctypes.c_uint64 * (2 * (len(arguments) + len(scalars)))
        self.scalars_start = _SLOT_BYTES * len(arguments)
        self.packer = struct.Struct("=" + "".join(
            f"{_FORMATS[scalar.dtype]}{_SLOT_BYTES - ITEM_SIZES[scalar.dtype]}x" for scalar in scalars))
        self.array_places = [2 * arguments.index(array) for array in self.arrays]
        self.scalar_places = [(2 * arguments.index(scalar), self.scalars_start + _SLOT_BYTES * slot,
                               ITEM_SIZES[scalar.dtype]) for slot, scalar in enumerate(scalars)]

    def enqueue(self, queue: Any, arrays: list[Any], scalars: list[Any], wait_for: Sequence[Any] = (),
                allocator: object = None) -> Any:
        return self.place.run(self.entry.library, queue, wait_for, lambda session: self._run(session, arrays, scalars))

    def run_here(self, arrays: list[Any], scalars: list[Any]) -> None:
        self.enqueue(None, arrays, scalars)

    def _run(self, session: Session, arrays: list[Any], scalars: list[Any]) -> None:
        block = self.block_type()
        try:
            self.packer.pack_into(block, self.scalars_start, *scalars)
        except (struct.error, OverflowError, TypeError) as error:
            raise DeclinedError(f"a scalar does not fit its type: {error}") from None
        address = ctypes.addressof(block)
        for place, start, size in self.scalar_places:
            block[place], block[place + 1] = address + start, size
        memories, copies = self._join(session, arrays, scalars) if self.parts else (session.locate(arrays), ())
        try:
            self._call(session, block, memories)
        except BoundsError:
            raise
        except ArgumentError as error:
            self._try_again(session, block, self._separate(session, arrays, scalars, memories, error))
        for copy in copies:
            session.copy(*copy)

    def _call(self, session: Session, block: Any, memories: Sequence[Memory]) -> None:
        for place, memory in zip(self.array_places, memories, strict=True):
            block[place], block[place + 1] = memory
        entry = self.entry
        entry.library.call_packed(entry.position, block, len(entry.arguments), session.options)

    def _try_again(self, session: Session, block: Any, memories: Sequence[Memory]) -> None:
        try:
            self._call(session, block, memories)
        except ArgumentError as error:
            _decline_unless_overrun(error)

    def _layout(self, array: Argument, scalars: Sequence[Any]) -> Layout:
        """An extent that is not known counts as 1."""
        values = {name: int(value) for name, value in zip(self.scalar_names, scalars, strict=True)
                  if self.entry.arguments[name].is_parameter}
        return Layout(tuple(1 if extent is None else max(evaluate(extent, values), 0) for extent in array.shape or ()),
                      tuple(evaluate(stride, values) for stride in array.strides), evaluate(array.offset, values))

    def _join(self, session: Session, arrays: Sequence[Any],
              scalars: Sequence[Any]) -> tuple[list[Memory], Sequence[tuple[Memory, int, Memory, int, int]]]:
        """Copies the parts of each `sep` array into one. Also returns the copies that bring the results back."""
        found = iter(session.locate([part for array, value in zip(self.arrays, arrays, strict=True)
                                     for part, _ in (value if array.name in self.parts else [(value, 0)])]))
        memories, copies = [], []
        for array, value in zip(self.arrays, arrays, strict=True):
            if array.name not in self.parts:
                memories.append(next(found))
                continue
            layout, item = self._layout(array, scalars), ITEM_SIZES[array.dtype]
            inner = [axis for axis in range(len(layout.shape)) if axis not in dict(self.parts[array.name][0])]
            piece = Layout(tuple(layout.shape[axis] for axis in inner), tuple(layout.strides[axis] for axis in inner))
            size = piece.span[1] * item
            memories.append(whole := session.allocate(layout.span[1] * item))
            for index, (part, offset) in zip(self.parts[array.name], value, strict=True):
                memory, start = next(found), (layout.offset + sum(layout.strides[axis] * i for axis, i in index)) * item
                if not size:
                    continue
                if part.shape != piece.shape or not piece.has_strides(tuple(s // item for s in part.strides)):
                    raise DeclinedError(f"the parts of '{array.name}' are not dense arrays of the declared shape")
                if not 0 <= offset * item <= memory[1] - size:
                    raise BoundsError(f"with the offset {offset}, a part of '{array.name}' leaves its buffer")
                if not array.is_overwritten:
                    session.copy(whole, start, memory, int(offset) * item, size)
                if array.is_output:
                    copies.append((memory, int(offset) * item, whole, start, size))
        return memories, copies

    def _separate(self, session: Session, arrays: Sequence[Any], scalars: Sequence[Any], memories: Sequence[Memory],
                  error: ArgumentError) -> list[Memory]:
        """For a call that has been refused. An input that overlaps an output is replaced by a copy."""
        if "overlap, and" not in str(error):
            _decline_unless_overrun(error)
        changed, spans = list(memories), []
        for position, (array, value) in enumerate(zip(self.arrays, arrays, strict=True)):
            item, (handle, size) = ITEM_SIZES[array.dtype], memories[position]
            start, end = (index * item for index in self._layout(array, scalars).span)
            if None in (array.shape or ()) and array.is_output:
                end = getattr(value, "offset", 0) + Layout(value.shape, value.strides).span[1] + item - 1
                changed[position] = handle, min(end, size)
            elif None in (array.shape or ()):
                end = size
            # Handles of different buffers say nothing about each other.
            base = handle if self.place.target == "cpu" else handle << 64
            spans.append((base + start, base + end, start, min(end, size)))
        for mine, theirs in itertools.permutations(range(len(spans)), 2):
            (low, high, start, end), other = spans[mine], spans[theirs]
            if (self.arrays[theirs].is_output and not self.arrays[mine].is_output and changed[mine] == memories[mine]
                    and max(low, other[0]) < min(high, other[1])):
                changed[mine] = session.allocate(end)
                session.copy(changed[mine], start, memories[mine], start, end - start)
        return changed


def _decline_unless_overrun(error: ArgumentError) -> None:
    """Python loopy checks neither assumptions nor overlaps. It must not be left to overrun a buffer."""
    if isinstance(error, BoundsError) or "but the kernel needs" in str(error):
        raise error
    raise DeclinedError(str(error)) from None
