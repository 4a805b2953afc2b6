"""Runs the output of `--lower-to-gpu` in NumPy, with the work-items of a group in step.

A value has a row for each work-item, or one for all, and a column for each element of a vector. Local memory starts as
NaNs, an asynchronous copy arrives only when it is awaited, and each access must lie in its array and be aligned.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from cases import to_bfloat16
from instructions import INSTRUCTIONS

DTYPES = {"i1": "?", "i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8", "index": "i8", "f16": "f2", "bf16": "f4",
          "f32": "f4", "f64": "f8"}
COMPARISONS = [np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal]
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "addi": np.add, "addf": np.add, "subi": np.subtract, "subf": np.subtract, "muli": np.multiply, "mulf": np.multiply,
    "divf": np.divide, "divui": np.floor_divide, "floordivsi": np.floor_divide, "remui": np.mod, "remsi": np.fmod,
    "divsi": lambda a, b: (a - np.fmod(a, b)) // b, "andi": np.bitwise_and, "ori": np.bitwise_or,
    "xori": np.bitwise_xor, "shrsi": np.right_shift, "minsi": np.minimum, "maxsi": np.maximum, "maxnumf": np.fmax,
    "negf": np.negative, "tanh": np.tanh, "exp": np.exp, "select": np.where,
    **dict.fromkeys(["index_cast", "extf", "truncf", "extsi", "sitofp", "inttoptr"], np.asarray)}


@dataclass
class Op:
    result: str
    name: str
    operands: list[str]
    text: str
    #: Each region's arguments and ops.
    regions: list[tuple[list[str], list[Op]]] = field(default_factory=list)

    def find(self, pattern: str) -> str:
        return next(iter(re.findall(pattern, self.text)), "")

    @functools.cached_property
    def types(self) -> tuple[str, str]:
        """Those of the first operand and of the result."""
        operands, _, result = self.text.rpartition(" : (")[2].partition(") -> ")
        return operands.partition(", ")[0].partition(",")[0], result


def parse(text: str) -> dict[str, Op]:
    """The functions of a module in generic form."""
    stack, functions = [Op("", "", [], "", [([], [])])], {}
    for line in map(str.strip, text.splitlines()):
        if match := re.match(r'(?:(%\w+)\S* = )?"([\w.]+)"\((.*?)\)(.*)', line):
            op = Op(match[1], match[2], re.findall(r"%\w+", match[3]), match[4])
            stack[-1].regions[-1][1].append(op)
            if line.endswith("({"):
                op.regions.append(([], []))
                stack.append(op)
        elif line.startswith("^"):
            stack[-1].regions[-1][0].extend(re.findall(r"%\w+", line))
        elif line == "}, {":
            stack[-1].regions.append(([], []))
        elif line.startswith("})"):
            op = stack.pop()
            op.text += line
            if op.name.endswith(".func"):
                functions[op.find(r'sym_name = "(\w+)"')] = op
    return functions


@functools.cache
def describe(type_: str) -> tuple[str, int]:
    """The type of the elements, and their number."""
    if match := re.search(r"vector<(\d+)x(\w+)>", type_):
        return match[2], int(match[1])
    return "i64" if "llvm.ptr" in type_ else re.findall(r"index|b?f\d+|i\d+", type_)[0], 1


def to_bytes(values: Any, element: str) -> Any:
    values = np.ascontiguousarray(values, DTYPES[element])
    return ((values.view("u4") >> 16).astype("u2") if element == "bf16" else values).view("u1")


def from_bytes(raw: Any, element: str) -> Any:
    raw = np.ascontiguousarray(raw)
    return (raw.view("u2").astype("u4") << 16).view("f4") if element == "bf16" else raw.view(DTYPES[element])


class Machine:
    """A memref is an address. Each array has 2^32 bytes of addresses to itself."""

    def __init__(self, text: str) -> None:
        self.functions = parse(text)
        self.arrays: list[Any] = []
        self.values: dict[str, Any] = {}
        self.launched: list[str] = []
        self.group: tuple[int, ...] = ()
        self.items: tuple[Any, ...] = ()
        #: The batches of asynchronous copies. The last is still open.
        self.copies: list[list[tuple[Any, Any]]] = [[]]

    def add_array(self, raw: Any) -> Any:
        self.arrays.append(raw)
        return np.array([[len(self.arrays) - 1 << 32]])

    def locate(self, addresses: Any, size: int) -> tuple[Any, Any]:
        array, offsets = self.arrays[addresses[0, 0] >> 32], addresses & 0xFFFFFFFF
        assert offsets.max() + size <= len(array), "an access leaves its array"
        assert not (offsets % min(size, 16)).any(), "an access is not aligned"
        return array, offsets + np.arange(size)

    def read(self, addresses: Any, size: int, active: Any) -> Any:
        raw = np.zeros((len(active), size), "u1")
        if active.any():
            array, positions = self.locate(np.broadcast_to(addresses, (len(active), 1))[active], size)
            raw[active] = array[positions]
        return raw

    def write(self, addresses: Any, raw: Any, active: Any) -> None:
        array, positions = self.locate(np.broadcast_to(addresses, (len(active), 1))[active], raw.shape[1])
        array[positions] = np.broadcast_to(raw, (len(active), raw.shape[1]))[active]

    def call(self, name: str, arguments: list[Any], active: Any) -> None:
        names, ops = self.functions[name].regions[0]
        self.values.update(zip(names, arguments, strict=True))
        self.run(ops, active)

    def launch(self, op: Op, operands: list[Any]) -> None:
        name = op.find(r"::@(\w+)")
        self.launched.append(name)
        groups, size = ([value.item() for value in operands[first:first + 3]] for first in (0, 3))
        self.items = np.unravel_index(np.arange(np.prod(size)), size, order="F")
        function = self.functions[name]
        views = [each.types[0] for each in function.regions[0][1] if each.name == "memref.view"]
        for self.group in itertools.product(*map(range, groups)):
            local = [self.add_array(np.full(int(re.findall(r"\d+", view)[0]), 255, "u1")) for view in views[:1]]
            self.call(name, operands[6:] + local, np.ones(np.prod(size), bool))

    def run(self, ops: list[Op], active: Any) -> Any:
        """Gives the value that `ops` yield, if any."""
        for op in ops:
            operands = [self.values[name] for name in op.operands]
            if op.name == "scf.yield":
                return operands[0] if operands else None
            self.values[op.result] = self.apply(op, operands, active)
        return None

    def run_control(self, op: Op, operands: list[Any], active: Any) -> Any:
        if op.name == "scf.if":
            masks = active & operands[0][:, 0], active & ~operands[0][:, 0]
            results = [self.run(ops, mask) if mask.any() else 0
                       for (_, ops), mask in zip(op.regions, masks, strict=True)]
            return op.result and np.where(operands[0], *results).astype(DTYPES[op.types[1]])
        (counter,), ops = op.regions[0]
        position, end, step = operands
        while (mask := active & (position < end)[:, 0]).any():
            self.values[counter] = position
            self.run(ops, mask)
            position = position + step
        return None

    def access(self, op: Op, operands: list[Any], active: Any) -> Any:
        *stored, memory, position = operands
        if isinstance(memory, dict):
            if stored:
                memory[position.item()] = stored[0] if active.all() else np.where(
                    active[:, None], stored[0], memory.get(position.item(), stored[0]))
            return memory[position.item()]
        element, count = describe(op.types[not stored])
        size = to_bytes([[0]], element).size
        if stored:
            return self.write(memory + position * size, to_bytes(stored[0], element), active)
        return from_bytes(self.read(memory + position * size, size * count, active), element)

    def multiply(self, op: Op, name: str, operands: list[Any], items: int) -> Any:
        instruction = INSTRUCTIONS[name]
        m, n, k = instruction.shape
        operands = [np.broadcast_to(value, (items, value.shape[1])) for value in operands]
        count = 1 if "mfma" in name else m * n // instruction.lanes
        operands = operands[:3] if "mfma" in name else operands
        words = from_bytes(np.hstack([to_bytes(word, describe(op.types[0])[0]) for word in operands[:-count]]),
                           instruction.element)
        sums = instruction.apply(*np.hsplit(words, [m * k // instruction.lanes]), np.hstack(operands[-count:]))
        return sums if "mfma" in name else np.hsplit(sums, count)

    def run_intrinsic(self, op: Op, operands: list[Any], active: Any) -> Any:
        name = op.find(r'intrin = "(.*?)"')
        assert active.all(), f"some work-items miss {name}"
        if name in INSTRUCTIONS:
            return self.multiply(op, name, operands, len(active))
        if "ldmatrix" in name:
            # Warps, matrices, lines and elements.
            matrices = self.read(operands[0], 16, active).view("u2").reshape(-1, 4, 8, 8)
            matrices = matrices.swapaxes(2, 3) if "trans" in name else matrices
            return [np.ascontiguousarray(matrices[:, each]).reshape(-1, 2).view("i4") for each in range(4)]
        if "f2tf32" in name:
            return (operands[0].view("i4") + 0x1000) & ~0x1FFF
        if "shared.global" in name:
            target, source, count = (np.broadcast_to(value, (len(active), 1)) for value in operands)
            size = int(name.split(".")[-2])
            assert not (source[count > 0] % size).any(), "a copy is not aligned"
            self.write(target, np.full((1, size), 255, "u1"), active)
            self.copies[-1].append((target, np.hstack(
                [self.read(source + each, 1, count[:, 0] > each) for each in range(size)])))
        elif "commit.group" in name:
            self.copies.append([])
        elif "wait.group" in name:
            while len(self.copies) > operands[0].item() + 1:
                for target, raw in self.copies.pop(0):
                    self.write(target, raw, active)
        else:
            assert "bar.warp" in name, name
        return None

    def apply(self, op: Op, operands: list[Any], active: Any) -> Any:
        kind = op.name.partition(".")[2]
        if kind in ELEMENTWISE:
            element, result = describe(op.types[1])[0], ELEMENTWISE[kind](*operands)
            return to_bfloat16(result) if element == "bf16" else result.astype(DTYPES[element], copy=False)
        match kind:
            case "constant":
                element, count = describe(op.types[1])
                text = op.find(r"value = (?:dense<)?([^ >}]+)").replace("true", "1").replace("false", "0")
                if text.startswith("0x"):
                    return np.array([[int(text, 16)]], "u4").view("f4")
                return np.full((1, count), float(text) if "f" in element else int(text), DTYPES[element])
            case "cmpi":
                number = int(op.find(r"predicate = (\d)"))
                return (COMPARISONS[number](*operands) if number < 6
                        else COMPARISONS[number - 4](*(value.astype("u8") for value in operands)))
            case "cmpf":
                return {"1": np.equal, "2": np.greater, "4": np.less}[op.find(r"predicate = (\d+)")](*operands)
            case "load" | "store":
                return self.access(op, operands, active)
            case "if" | "for":
                return self.run_control(op, operands, active)
            case "call_intrinsic":
                return self.run_intrinsic(op, operands, active)
            case "bitcast":
                return from_bytes(to_bytes(operands[0], describe(op.types[0])[0]), describe(op.types[1])[0])
            case "extract":
                return operands[0][:, [int(op.find(r"i64: (\d+)"))]]
            case "extractvalue":
                return operands[0][int(op.find(r"i64: (\d+)"))]
            case "from_elements":
                return np.hstack(np.broadcast_arrays(*operands))
            case "view" | "extract_aligned_pointer_as_index":
                return operands[0]
            case "thread_id" | "block_id":
                where = self.items if kind == "thread_id" else self.group
                return np.reshape(where["xyz".index(op.find(r"dim (\w)"))], (-1, 1))
            case "alloca":
                return {}
            case "launch_func":
                return self.launch(op, operands)
        assert kind in ("barrier", "return") and active.all(), f"reached {op.name}{op.text}"
        return None
