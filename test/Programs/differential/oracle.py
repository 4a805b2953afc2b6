"""A plain interpreter for the tester's kernels. It shares no code with the compiler, and uses no isl.

Floats must stay small multiples of 1/8. Every sum is then exact in any order, and results are compared for equality.
"""

import itertools
import math
import operator
import random
from collections import Counter, defaultdict

import numpy as np
from model import COMBINERS, Assignment, Call, Loop, extent_value, inner_loops, loop_of, statements, touched

OPERATORS = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "//": operator.floordiv,
    "%": operator.mod, "&": operator.and_, "|": operator.or_, "^": operator.xor, "<<": operator.lshift,
    ">>": operator.rshift, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne, "minimum": min, "maximum": max, "neg": operator.neg, "abs": abs,
    "real": lambda z: z.real, "cast": lambda x: x, "and": lambda a, b: a and b, "or": lambda a, b: a or b,
}
OPERATION_NAMES = {
    "+": "add", "-": "add", "*": "mul", "/": "div", "//": "div", "%": "div", "&": "bw", "|": "bw", "^": "bw",
    "<<": "shift", ">>": "shift", "minimum": "maxmin", "maximum": "maxmin", "abs": "func:abs",
    "sum": "add", "segmented_sum": "add", "product": "mul", "min": "maxmin", "max": "maxmin",
    "and": "bw", "or": "bw", "xor": "bw",
}
REDUCTIONS = {"sum": operator.add, "product": operator.mul, "min": min, "max": max, "and": operator.and_,
              "or": operator.or_, "xor": operator.xor,
              **{kind: eval(f"lambda a, b: {body}") for kind, (body, _) in COMBINERS.items()}}
RANGES = {name: (int(np.iinfo(name).min), int(np.iinfo(name).max))
          for name in ("int8", "uint8", "int16", "int32", "uint32", "int64")}


class NoSingleAnswer(Exception):
    """The kernel rounds, overflows or reads what was never written."""


def convert(value, dtype):
    if dtype in RANGES:
        low, high = RANGES[dtype]
        if low <= value <= high:
            return int(value)
        if isinstance(value, float) or dtype in ("int32", "int64"):
            raise NoSingleAnswer
        return (value - low) % (high - low + 1) + low
    if dtype == "bool":
        return value
    if abs(value) > 8192 or value.real * 8 % 1 or value.imag * 8 % 1:
        raise NoSingleAnswer
    return complex(value) if dtype[0] == "c" else float(value)


def neutral_element(kind, dtype):
    low, high = RANGES.get(dtype, (-math.inf, math.inf))
    return {"product": 1, "min": high, "max": low, "and": -1}.get(kind, 0)


def used_arguments(kernel):
    used = set().union(*(touched(*each)[0] for each in statements(kernel.body)))
    return {key: variable for key, variable in kernel.variables.items() if variable.kind == "arg" and key in used}


def draw_inputs(kernel, sizes, seed):
    inputs = {}
    for key, variable in used_arguments(kernel).items():
        shape = [extent_value(extent, sizes) for extent in variable.shape]
        choices = [1, 2 - 1j, 3j, -1 + 1j, 0] if variable.dtype[0] == "c" else range(-3 * (variable.dtype[0] != "u"), 6)
        numbers = random.Random(f"{seed} {key}").choices(choices, k=math.prod(shape))
        inputs[key] = np.array(numbers, variable.dtype).reshape(shape)
    return inputs


class Interpreter:
    """Runs a kernel once, and keeps its outputs and its tallies."""

    def __init__(self, kernel, sizes, inputs, skipped=()):
        self.kernel, self.skipped = kernel, skipped
        self.names = dict(sizes)
        self.memory = {key: dict(enumerate_elements(array)) for key, array in inputs.items()}
        self.memory |= {key: {(i,): x for i, x in enumerate(variable.contents)}
                        for key, variable in kernel.variables.items() if variable.kind != "arg"}
        self.views = {}  # in a function: the array and the leading subscripts behind each argument
        self.runs = Counter()  # by the identity of an assignment or of a reduction
        self.footprints = defaultdict(set)
        self.partners = {}
        self.scattered = {}
        self.loops = []  # the names of those around the running statement
        self.totals = {}  # by the identity of a scan, and its row

        self.run(kernel.body)
        self.outputs = {key: np.array(list(self.memory[key].values()), array.dtype).reshape(array.shape)
                        for key, array in inputs.items()}

    def iterate(self, node):
        """An iteration counts only if the other loops of its domain have one too."""
        loop = loop_of(node)
        if id(node) not in self.partners:
            self.partners[id(node)] = [child for child in inner_loops(node) if loop_of(child).joined]
        for value in range(loop.start, loop.start + extent_value(loop.extent, self.names)):
            self.names[loop.name] = value
            if all(map(self.evaluate, loop.constraints)) and all(
                    next(self.iterate(partner), None) is not None for partner in self.partners[id(node)]):
                yield value

    def run(self, nodes):
        for node in nodes:
            if isinstance(node, Loop):
                self.run_loop(node)
                continue
            if node.id in self.skipped:
                continue
            if isinstance(node, Assignment) and (not node.condition or self.evaluate(node.condition)):
                self.runs[id(node)] += 1
                values = self.reduce_in_order(node.value) if node.second else [self.evaluate(node.value)]
                for target, value in zip((node.target, node.second), values, strict=False):
                    key, element = self.access(target, "write")
                    self.store(node, key, element, convert(value, target.dtype))
            elif isinstance(node, Call):
                self.views = {key: (view.name, tuple(map(self.evaluate, view.args)))
                              for key, view in (("v", node.source), ("w", node.target))}
                self.run(node.callee.body)
                self.views = {}

    def store(self, node, key, element, value):
        """Of two stores to an element that data chooses, either may win."""
        parts = [part for index in node.target.args for part in index.walk()]
        if not node.atomic and any(part.op == "load" for part in parts) and node.target not in node.value.args:
            if self.scattered.setdefault((key, element), value) != value:
                raise NoSingleAnswer
        self.memory[key][element] = value

    def run_loop(self, loop):
        scoped = [key for key, variable in self.kernel.variables.items() if variable.scope == loop.name]
        self.loops.append(loop.name)
        for value in list(self.iterate(loop)):
            self.names[loop.name] = value
            if loop.test and not self.evaluate(loop.test):
                break
            for key in scoped:
                self.memory[key] = {}
            self.run(loop.body)
        self.loops.pop()

    def access(self, load, direction):
        key, leading = self.views.get(load.name, (load.name, ()))
        element = leading + tuple(map(self.evaluate, load.args))
        self.footprints[key, direction].add(element)
        return key, element

    def evaluate(self, expr):
        op = expr.op
        if op == "name":
            return self.names[expr.name]
        if op == "lit":
            return expr.name
        if op == "load":
            key, element = self.access(expr, "read")
            if element not in self.memory[key]:
                raise NoSingleAnswer
            return self.memory[key][element]
        if op == "rule":
            self.names["p"] = self.evaluate(expr.args[0])
            return self.evaluate(expr.name.body)
        if op == "if":
            return convert(self.evaluate(expr.args[1 if self.evaluate(expr.args[0]) else 2]), expr.dtype)
        if op == "reduce":
            return self.reduce(expr)
        if op == "scan":
            return self.scan(expr)
        if op == "fetch":
            old, (key, element) = self.evaluate(expr.args[0]), self.access(expr.args[0], "write")
            self.memory[key][element] = convert(old + self.evaluate(expr.args[1]), expr.dtype)
            return old
        operands = [self.evaluate(arg) for arg in expr.args]
        if expr.dtype[0] in "fc":
            operands = [convert(x, "complex128" if isinstance(x, complex) else "float64") for x in operands]
        return convert(OPERATORS[op](*operands), expr.dtype)

    def reduce(self, expr):
        low, high = RANGES.get(expr.dtype, (-math.inf, math.inf))
        total = neutral_element(expr.name, expr.dtype)
        for value in list(self.iterate(expr)):
            self.names[expr.loop.name] = value
            self.runs[id(expr)] += 1
            total = convert(REDUCTIONS[expr.name](total, self.evaluate(expr.args[0])), expr.dtype)
        if total in (low, high) and expr.dtype == "int32" and expr.args[0].op not in ("load", "name", "cast"):
            raise NoSingleAnswer  # arithmetic on inames has a wider neutral element
        return total if total in (-math.inf, math.inf) else convert(total, expr.dtype)

    def scan(self, expr):
        kind = expr.name.removeprefix("segmented_")
        row = id(expr), *(self.names[loop] for loop in self.loops if loop not in expr.along)
        term, *restarts = map(self.evaluate, expr.args)
        before = self.totals[row] if row in self.totals and not any(restarts) else neutral_element(kind, expr.dtype)
        self.totals[row] = convert(REDUCTIONS[kind](before, term), expr.dtype)
        return before if expr.is_exclusive else self.totals[row]

    def reduce_in_order(self, expr):
        """The two results of an argmin, an argmax or a segmented sum."""
        pairs = []
        for value in list(self.iterate(expr)):
            self.names[expr.loop.name] = value
            self.runs[id(expr)] += 1
            pairs.append(tuple(map(self.evaluate, expr.args)))
        if not pairs:
            raise NoSingleAnswer
        if expr.name != "segmented_sum":
            return (min if expr.name == "argmin" else max)(pairs, key=lambda pair: pair[0])
        total = flags = 0
        for term, flag in pairs:
            total, flags = convert(term + (0 if flag else total), expr.dtype), flags | flag
        return total, flags

    def tallies(self):
        """The counts of `--print-kernel-stats` for global variables, with no arithmetic in subscripts."""
        counts = Counter()

        def visit(expr, times, views, direction="load", is_subscript=False):
            if expr.op == "load":
                counts["memory", views.get(expr.name, expr.name), direction] += times
            elif expr.op == "rule":
                visit(expr.name.body, times, views)
            elif expr.op == "reduce":
                times = self.runs[id(expr)]
                if expr.name in OPERATION_NAMES:
                    counts["ops", OPERATION_NAMES[expr.name], expr.dtype] += times
                if expr.name == "segmented_sum":
                    counts["ops", "bw", "int32"] += times
            elif expr.op == "scan":
                counts["ops", OPERATION_NAMES.get(expr.name, ""), expr.dtype] += times
            elif expr.op == "fetch":
                visit(expr.args[0], times, views, "store")
                visit(expr.args[0], times, views)
            elif expr.op in OPERATION_NAMES and expr.dtype != "bool" and not is_subscript:
                counts["ops", OPERATION_NAMES[expr.op], expr.dtype] += times
            for arg in expr.args:
                visit(arg, times, views, is_subscript=is_subscript or expr.op in ("load", "rule"))

        def visit_all(nodes, views):
            for statement, _ in statements(nodes):
                if isinstance(statement, Assignment):
                    visit(statement.target, self.runs[id(statement)], views, "store")
                    visit(statement.value, self.runs[id(statement)], views)
                elif isinstance(statement, Call):
                    visit_all(statement.callee.body, {"v": statement.source.name, "w": statement.target.name})

        visit_all(self.kernel.body, {})
        counts.update({("footprint", *key): len(elements) for key, elements in self.footprints.items()})
        return counts


def enumerate_elements(array):
    return zip(itertools.product(*map(range, array.shape)), array.ravel().tolist(), strict=True)
