"""Finds a call's sizes, strides and offsets from its arrays, and from them where each element must lie."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from .errors import ArgumentError
from .signature import Argument, Expression, Signature, evaluate, names_in, show, solve

Shape = tuple[int, ...]


def dense_strides(shape: Sequence[int]) -> Shape:
    return tuple(math.prod(shape[axis + 1:]) for axis in range(len(shape)))


@dataclass(frozen=True)
class Layout:
    """Strides and positions count elements."""

    shape: Shape
    strides: Shape
    offset: int = 0

    @cached_property
    def span(self) -> tuple[int, int]:
        """The position of the first element in memory, and that after the last."""
        if 0 in self.shape:
            return 0, 0
        reaches = [(extent - 1) * stride for extent, stride in zip(self.shape, self.strides, strict=True)]
        return self.offset + sum(min(r, 0) for r in reaches), self.offset + sum(max(r, 0) for r in reaches) + 1

    @cached_property
    def may_repeat(self) -> bool:
        """Whether two subscripts may name the same memory."""
        reach = 0
        for stride, extent in sorted((abs(s), n) for n, s in zip(self.shape, self.strides, strict=True) if n > 1):
            if stride <= reach:
                return 0 not in self.shape
            reach += (extent - 1) * stride
        return False

    def has_strides(self, strides: Shape) -> bool:
        return strides == self.strides or 0 in self.shape or all(
            extent == 1 or mine == theirs
            for extent, mine, theirs in zip(self.shape, self.strides, strides, strict=True))


class Solver:
    """`given` has the shape of each array that is passed, and its strides if it can be used where it lies."""

    def __init__(self, signature: Signature, integers: Mapping[str, int],
                 given: Mapping[str, tuple[Shape, Shape | None]]) -> None:
        self.signature, self.given = signature, given
        self.arrays = [argument for argument in signature.arguments if argument.shape is not None]
        self.values = dict(integers)
        #: For messages: how each parameter was found, or why it was not.
        self.origins: dict[str, str] = {}

    def solve(self) -> dict[str, Layout]:
        passed = [array for array in self.arrays if array.name in self.given]
        for array in passed:
            if len(self.given[array.name][0]) != len(array.shape or ()):
                raise self._wrong_shape(array, "")
        self._meet("extent", [(array, extent, goal) for array in passed
                              for extent, goal in zip(array.shape or (), self.given[array.name][0], strict=True)])
        self._require(name for array in self.arrays for extent in array.shape or () for name in names_in(extent))
        shapes = {array.name: self._shape(array) for array in self.arrays}

        self._meet("stride", [(array, array.strides[axis], goal) for array in passed
                              for axis, goal in enumerate(self.given[array.name][1] or ())
                              if shapes[array.name][axis] > 1])
        self._meet("stride", [(array, stride, goal) for array in self.arrays
                              for stride, goal in zip(array.strides, dense_strides(shapes[array.name]), strict=True)])
        self._require(name for array in self.arrays for stride in array.strides for name in names_in(stride))
        strides = {array.name: tuple(evaluate(s, self.values) for s in array.strides) for array in self.arrays}

        self._meet("offset", [(array, array.offset, -Layout(shapes[array.name], strides[array.name]).span[0])
                              for array in self.arrays])
        self._require(argument.name for argument in self.signature.arguments if argument.is_parameter)
        layouts = {array.name: Layout(shapes[array.name], strides[array.name], evaluate(array.offset, self.values))
                   for array in self.arrays}
        for name, layout in layouts.items():
            if layout.span[0] < 0:
                raise ArgumentError(f"with the strides {layout.strides}, the offset of '{name}' must be at least "
                                    f"{layout.offset - layout.span[0]}")
        return layouts

    def _meet(self, what: str, goals: Sequence[tuple[Argument, Expression | None, int]]) -> None:
        """Solves each expression that has one unknown, until none is left."""
        progress = True
        while progress:
            progress = False
            for array, expression, goal in goals:
                unknowns = names_in(expression) - self.values.keys()
                if expression is None or len(unknowns) != 1:
                    continue
                (name,) = unknowns
                value = solve(expression, self.values, name, goal)
                if value is None:
                    self.origins[name] = (f"no single value makes the {what} {show(expression)} of '{array.name}' "
                                          f"equal {goal}")
                else:
                    self.values[name], progress = value, True
                    self.origins[name] = f"{name} = {value} follows from '{array.name}'"

    def _require(self, names: Iterable[str]) -> None:
        for name in sorted(set(names) - self.values.keys()):
            raise ArgumentError(f"the argument '{name}' is missing: "
                                + self.origins.get(name, "it does not follow from the arrays"))

    def _shape(self, array: Argument) -> Shape:
        passed = self.given.get(array.name)
        if not passed and None in (array.shape or ()):
            raise ArgumentError(f"the argument '{array.name}' is missing: its first extent is not known")
        shape = tuple(evaluate(extent, self.values) if extent is not None else passed[0][0] if passed else 0
                      for extent in array.shape or ())
        if passed and shape != passed[0]:
            names = sorted({name for extent in array.shape or () for name in names_in(extent)})
            reasons = "".join(f"; {self.origins[name]}" for name in names if name in self.origins)
            raise self._wrong_shape(array, f" = {list(shape)}{reasons}" if names else "")
        if min(shape, default=0) < 0:
            raise ArgumentError(f"'{array}' would have the negative extent {min(shape)}")
        return shape

    def _wrong_shape(self, array: Argument, more: str) -> ArgumentError:
        return ArgumentError(f"'{array.name}' has shape {list(self.given[array.name][0])}, but the kernel needs "
                             f"[{', '.join(map(show, array.shape or ()))}]{more}")
