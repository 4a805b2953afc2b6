"""One call of a compiled kernel: checks its arguments, makes its outputs, and copies what lies in another layout."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from . import arrays, scalars
from .arrays import View
from .errors import ArgumentError, suggest
from .layouts import Layout, Shape, Solver, dense_strides
from .library import Library, Options
from .signature import ITEM_SIZES, Argument, Signature


class EntryPoint:
    """A kernel of a library. It remembers the layouts of recent calls."""

    def __init__(self, library: Library, name: str | None) -> None:
        names = [signature.name for signature in library.signatures]
        if name is None and len(names) != 1:
            raise ArgumentError(f"choose one of the kernels {', '.join(map(repr, names))} with entrypoint=")
        if name is not None and name not in names:
            raise ArgumentError(f"there is no kernel '{name}'{suggest(name, names)}")
        self.library = library
        self.position = 0 if name is None else names.index(name)
        self.signature = library.signatures[self.position]
        self.arguments = {argument.name: argument for argument in self.signature.arguments}
        self.solve = functools.lru_cache(64)(functools.partial(_solve, self.signature))


def _solve(signature: Signature, integers: tuple[tuple[str, int], ...],
           given: tuple[tuple[str, tuple[Shape, Shape | None]], ...]) -> tuple[dict[str, int], dict[str, Layout]]:
    solver = Solver(signature, dict(integers), dict(given))
    return solver.values, solver.solve()


def is_separate(value: object) -> bool:
    """Whether `value` is an array of arrays, which is how Python loopy's callers pass `sep` axes."""
    return isinstance(value, np.ndarray) and value.dtype.kind == "O" and value.size > 0


class Call:
    def __init__(self, entry: EntryPoint, values: Mapping[str, Any], options: Options) -> None:
        self.entry, self.values, self.options = entry, dict(values), options
        self.views: dict[str, View] = {}
        self.numbers: dict[str, Any] = {}
        #: What the addresses of the call point into.
        self.kept: list[object] = []
        #: The address and the bytes of each argument.
        self.memory: list[tuple[int, int]] = []
        #: Each output that the kernel writes elsewhere, and that place.
        self.copies: list[tuple[Any, Any]] = []

    def run(self) -> dict[str, Any]:
        entry = self.entry
        for name, value in self.values.items():
            if name not in entry.arguments:
                raise ArgumentError(f"kernel '{entry.signature.name}' has no argument '{name}'"
                                    + suggest(name, entry.arguments))
            self._take(entry.arguments[name], value)
        for argument in entry.signature.arguments:
            if argument.is_input and not argument.is_parameter and argument.name not in self.values:
                raise ArgumentError(f"the argument '{argument}' is missing")
        on_device = self._choose_device()
        given = {name: (view.shape, view.element_strides()) for name, view in self.views.items()}
        integers, layouts = entry.solve(
            tuple(item for item in self.numbers.items() if entry.arguments[item[0]].is_parameter), tuple(given.items()))
        self.numbers.update(integers)

        memory = self.memory
        for argument in entry.signature.arguments:
            if argument.shape is None:
                memory.append(self._pass_scalar(argument))
            elif argument.name in given:
                memory.append(self._pass_array(argument, layouts[argument.name], given[argument.name][1]))
            else:
                memory.append(self._pass_new_array(argument, layouts[argument.name], on_device))
        if on_device or self.copies:
            self._check_overlap(on_device)
        for stream in {view.stream for view in self.views.values()} - {None, self.options.stream or 1}:
            entry.library.synchronize(self.options.device, stream or 0)
        for name in given:
            if entry.arguments[name].is_output:
                arrays.note_write(self.values[name])
        entry.library.call(entry.position, memory, on_device, self.options)
        for destination, source in self.copies:
            destination[...] = source
        return {argument.name: self.values[argument.name]
                for argument in entry.signature.arguments if argument.is_output}

    def _take(self, argument: Argument, value: Any) -> None:
        name = argument.name
        arrays.check_unmasked(name, value)
        if argument.shape is None:
            self.numbers[name] = scalars.to_number(name, value, argument.dtype)
            return
        if is_separate(value):
            value = self._join(argument, value)
        elif not arrays.is_array(value):
            value = self._convert(argument, value)
        view = self.views[name] = arrays.view_of(name, value, self.entry.library.target, self.options.stream)
        if view.dtype != argument.dtype:
            raise ArgumentError(f"'{name}' has the type {view.dtype}, but the kernel needs {argument.dtype}")
        if argument.is_output:
            _check_writable(name, value, view)
        if argument.shape == (None,) and Layout(view.shape, dense_strides(view.shape)).has_strides(
                view.element_strides() or (0,) * len(view.shape)):
            view.shape, view.byte_strides = (int(np.prod(view.shape)),), (ITEM_SIZES[view.dtype],)

    def _convert(self, argument: Argument, value: Any) -> Any:
        """An input may be a list, or a number if it has no axes."""
        if argument.is_output:
            raise ArgumentError(f"the kernel writes '{argument.name}', so it must be an array, "
                                f"not {type(value).__name__}")
        try:
            array = np.asarray(value)
            converted = array.astype(argument.dtype, casting="unsafe" if array.dtype.kind in "iu" else "same_kind")
        except (TypeError, ValueError):
            converted = None
        if converted is None or (converted.dtype.kind in "biu" and not np.array_equal(array, converted)):
            raise ArgumentError(f"cannot convert '{argument.name}' to an array of {argument.dtype}")
        return converted

    def _join(self, argument: Argument, parts: Any) -> Any:
        if not all(isinstance(part, np.ndarray) for part in parts.flat) or len(
                {(part.shape, part.dtype) for part in parts.flat}) != 1:
            raise ArgumentError(f"the parts of '{argument.name}' must be NumPy arrays of one shape and type")
        whole = np.stack(list(parts.flat)).reshape(parts.shape + parts.flat[0].shape)
        if argument.is_output:
            for part in parts.flat:
                _check_writable(argument.name, part, arrays.view_of(argument.name, part, "cpu", 0))
            if any(np.shares_memory(a, b) for a, b in itertools.combinations(parts.flat, 2)):
                raise ArgumentError(f"the kernel writes '{argument.name}', whose parts overlap")
            self.copies += [(parts[index], whole[(*index, ...)]) for index in np.ndindex(parts.shape)]
        return whole

    def _choose_device(self) -> bool:
        """Returns whether the arrays are in device memory."""
        target = self.entry.library.target
        places = {view.memory: name for name, view in self.views.items()}
        if not places.keys() - {"cpu"}:
            return False
        for memory, name in places.items():
            if memory not in ("cpu", target):
                raise ArgumentError(f"'{name}' is in {memory} memory, but the kernel is for the target '{target}'")
        if "cpu" in places:
            raise ArgumentError(f"'{places[target]}' is on the device, but '{places['cpu']}' is on the host")
        for name, view in self.views.items():
            if view.device is not None and self.options.device not in (-1, view.device):
                raise ArgumentError(f"'{name}' is on device {view.device}, but the call is on device "
                                    f"{self.options.device}")
            if view.device is not None:
                self.options = replace(self.options, device=view.device)
        return True

    def _pass_scalar(self, argument: Argument) -> tuple[int, int]:
        content = scalars.to_bytes(argument.name, self.numbers[argument.name], argument.dtype)
        buffer = (ctypes.c_uint64 * 2).from_buffer_copy(content.ljust(16, b"\0"))
        self.kept.append(buffer)
        return ctypes.addressof(buffer), len(content)

    def _pass_array(self, argument: Argument, layout: Layout, strides: Shape | None) -> tuple[int, int]:
        name, view = argument.name, self.views[argument.name]
        if is_separate(parts := self.values[name]):
            steps = [(abs(step), axis) for axis, step in enumerate(layout.strides) if layout.shape[axis] > 1]
            if sorted(steps) != sorted(steps, key=lambda step: (step[1] < parts.ndim, step)):
                raise ArgumentError(f"'{name}' is given in parts, but its first axes are not the separate ones")
        # The runtime takes the memory in front of the first element for part of a host array.
        if strides is not None and layout.has_strides(strides) and (view.memory != "cpu" or layout.span[0] == 0):
            return _memory(view.address, layout, argument)
        if view.memory != "cpu":
            raise ArgumentError(f"'{name}' has the strides {strides or 'of unaligned elements'}, but the kernel needs "
                                f"{layout.strides}, and device arrays are not copied")
        _check_distinct(name, layout)
        original = view.as_raw_array()
        copy = arrays.allocate_on_host(original.dtype.newbyteorder("="), layout)
        copy[...] = original
        self.kept.append(copy)
        if argument.is_output:
            self.copies.insert(0, (original, copy))
        return _memory(copy.ctypes.data, layout, argument)

    def _pass_new_array(self, argument: Argument, layout: Layout, on_device: bool) -> tuple[int, int]:
        name = argument.name
        like = next((self.values[other] for other in self.views if arrays.library_of(self.values[other])), None)
        if on_device and like is None:
            raise ArgumentError(f"pass the output '{name}': device arrays are made only for CuPy and PyTorch")
        _check_distinct(name, layout)
        self.values[name] = arrays.allocate(name, argument.dtype, layout, not argument.is_overwritten, like)
        view = self.views[name] = arrays.view_of(name, self.values[name], self.entry.library.target,
                                                 self.options.stream)
        return _memory(view.address, layout, argument)

    def _check_overlap(self, on_device: bool) -> None:
        """The library checks host arrays itself, but it does not see the originals of copies."""
        spans = {name: view.span() for name, view in self.views.items()}
        outputs = [name for name in spans if self.entry.arguments[name].is_output]
        for name in outputs:
            for other in spans if on_device else outputs:
                if other != name and max(spans[name][0], spans[other][0]) < min(spans[name][1], spans[other][1]) and (
                        on_device or np.shares_memory(self.views[name].as_raw_array(),
                                                      self.views[other].as_raw_array())):
                    raise ArgumentError(f"'{name}' and '{other}' overlap, and the kernel writes at least one of them")


def _memory(first_element: int, layout: Layout, argument: Argument) -> tuple[int, int]:
    size = ITEM_SIZES[argument.dtype]
    return (first_element - layout.offset * size, layout.span[1] * size) if layout.span[1] else (0, 0)


def _check_writable(name: str, value: object, view: View) -> None:
    if not view.is_writable or arrays.is_immutable(value):
        raise ArgumentError(f"the kernel writes '{name}', which is read-only")
    if view.overlaps_itself():
        raise ArgumentError(f"the kernel writes '{name}', whose strides make its elements overlap")


def _check_distinct(name: str, layout: Layout) -> None:
    if layout.may_repeat:
        raise ArgumentError(f"the strides {layout.strides} leave no room for the shape {layout.shape} of '{name}'")
