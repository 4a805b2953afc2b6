"""Takes apart the short vectors in which Python loopy passes counters, keys and random numbers."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import loopy as lp
import pymbolic.primitives as p
from loopy.symbolic import ResolvedFunction

from ..errors import UnsupportedError
from .names import fresh_name

_GENERATOR = re.compile(r"(philox|threefry)([24])x(32|64)(_f32|_f64)?")
_CONSTRUCTOR = re.compile(r"make_(u?int|u?long|float|double)([2-4])")
_SCALARS = {"int": "int32", "uint": "uint32", "long": "int64", "ulong": "uint64", "float": "float32",
            "double": "float64"}
_FIELDS = {name: position for names in ("xyzw", ("s0", "s1", "s2", "s3")) for position, name in enumerate(names)}


def _callee(node: Any) -> str:
    function = node.function if isinstance(node, p.Call) else None
    return str(getattr(function.function if isinstance(function, ResolvedFunction) else function, "name", ""))


def _result_types(node: Any) -> list[tuple[str, int]]:
    """The element type and the length of each vector that a call gives."""
    if found := _CONSTRUCTOR.fullmatch(_callee(node)):
        return [(_SCALARS[found[1]], int(found[2]))]
    if found := _GENERATOR.fullmatch(_callee(node)):
        word = f"uint{found[3]}"
        return [(f"float{found[4][2:]}" if found[4] else word, int(found[2])), (word, int(found[2]))]
    return []


class Vectors:
    """The temporaries that constructors and generators write. Each becomes as many scalars."""

    def __init__(self, kernel: Any, taken: set[str]) -> None:
        self.parts: dict[str, list[str]] = {}
        self.declarations: list[str] = []
        for instruction in kernel.instructions:
            types = _result_types(getattr(instruction, "expression", None))
            for target, (dtype, length) in zip(instruction.assignees, types, strict=False):
                if not isinstance(target, p.Variable) or target.name not in kernel.temporary_variables:
                    raise UnsupportedError(f"the vector '{target}' must be a scalar temporary")
                if target.name not in self.parts:
                    names = self.parts[target.name] = [fresh_name(f"{target.name}_s{k}", taken) for k in range(length)]
                    self.declarations.append(f"temp {', '.join(names)}: {dtype}")

    def select(self, lookup: Any) -> Any:
        """The scalar that `vector.s0` stands for."""
        parts = self.expand([lookup.aggregate])
        if parts == [lookup.aggregate] or _FIELDS.get(lookup.name, len(parts)) >= len(parts):
            raise UnsupportedError(f"the field '{lookup}' (Lookup) has no equivalent")
        return parts[_FIELDS[lookup.name]]

    def expand(self, nodes: Iterable[Any]) -> list[Any]:
        scalars: list[Any] = []
        for node in nodes:
            if isinstance(node, p.Variable) and node.name in self.parts:
                scalars += map(p.Variable, self.parts[node.name])
            elif _CONSTRUCTOR.fullmatch(_callee(node)):
                scalars += (lp.TypeCast(_result_types(node)[0][0], operand) for operand in node.parameters)
            else:
                scalars.append(node)
        return scalars

    def expand_value(self, node: Any) -> Any:
        """A right side that has no vectors."""
        if found := _GENERATOR.fullmatch(_callee(node)):
            words = int(found[2])
            count = words + (words // 2 if found[1] == "philox" else words)
            return p.Call(p.Variable(found[0]), tuple(self.expand(node.parameters)[:count]))
        scalars = self.expand([node])
        return tuple(scalars) if len(scalars) > 1 else node
