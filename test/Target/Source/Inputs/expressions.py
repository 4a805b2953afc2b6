"""Runs random expressions on a target, and compares the bits with Python's.

usage: expressions.py TARGET FOLDER

The expressions nest, so that each operation meets operands in every form that the emitter keeps them in.
"""

import math
import operator
import random
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np

ROWS, COLUMNS, EXPRESSIONS = 48, 4, 360
INTEGERS = {"i8": 8, "i16": 16, "i32": 32, "i64": 64}
# Bits of the significand, and the largest exponent.
FLOATS = {"f16": (11, 15), "bf16": (8, 127), "f32": (24, 127), "f64": (53, 1023)}
SYMBOLS = {"eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le, "gt": operator.gt,
           "ge": operator.ge}


def wrap(value, bits):
    return (value + 2**(bits - 1)) % 2**bits - 2**(bits - 1)


def truncating(a, b):
    return int(Fraction(a, b))


def rounded(value, kind):
    """The number of type `kind` nearest to `value`, which is a float or exact."""
    if value == 0 or (isinstance(value, float) and not math.isfinite(value)):
        return float(value)
    digits, largest = FLOATS[kind]
    exponent = value.bit_length() if isinstance(value, int) else math.frexp(value)[1]
    unit = Fraction(2)**(max(exponent, 2 - largest) - digits)
    result = round(Fraction(value) / unit) * unit
    return math.copysign(math.inf if abs(result) >= 2**(largest + 1) else float(result), value)


def extremum(pick):
    return lambda a, b: math.nan if a != a or b != b else pick(a, b, key=lambda x: (x, math.copysign(1, x)))


SIGNED = {"addi": operator.add, "subi": operator.sub, "muli": operator.mul, "andi": operator.and_,
          "ori": operator.or_, "xori": operator.xor, "minsi": min, "maxsi": max, "shrsi": operator.rshift,
          "shli": operator.lshift, "divsi": truncating, "remsi": lambda a, b: a - b * truncating(a, b),
          "floordivsi": operator.floordiv, "ceildivsi": lambda a, b: -(-a // b)}
UNSIGNED = {"minui": min, "maxui": max, "shrui": operator.rshift, "divui": operator.floordiv,
            "remui": operator.mod}
REAL = {"addf": operator.add, "subf": operator.sub, "mulf": operator.mul,
        "divf": lambda a, b: float(np.float64(a) / b), "minimumf": extremum(min), "maximumf": extremum(max)}


class Generator:
    """Each method gives the name of an SSA value and its values, one for each row of the input."""

    def __init__(self):
        self.random = random.Random(1)
        self.lines = []
        self.inputs = [[self.edge(64) for _ in range(ROWS)] for _ in range(COLUMNS)]

    def edge(self, bits):
        near = self.random.choice([0, 0, 2**7, 2**15, 2**31, 2**63, 2049, self.random.getrandbits(64)])
        return wrap(self.random.choice([-1, 1]) * near + self.random.randint(-2, 2), bits)

    def add(self, text, values=None):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}", values

    def constant(self, value, kind):
        return self.add(f"arith.constant {value} : {kind}", [value] * ROWS)

    def place(self, column):
        offset, _ = self.constant(column * ROWS, "index")
        return self.add(f"arith.addi %row, {offset} : index")[0]

    def binary(self, name, function, kind, lhs, rhs):
        return self.add(f"arith.{name} {lhs[0]}, {rhs[0]} : {kind}", list(map(function, lhs[1], rhs[1])))

    def cast(self, name, function, operand, source, target):
        return self.add(f"arith.{name} {operand[0]} : {source} to {target}", list(map(function, operand[1])))

    def resize(self, operand, source, target):
        old, new = INTEGERS[source], INTEGERS[target]
        if old >= new:
            return operand if old == new else self.cast("trunci", lambda a: wrap(a, new), operand, source, target)
        if self.random.random() < 0.5:
            return self.cast("extsi", int, operand, source, target)
        return self.cast("extui", lambda a: a % 2**old, operand, source, target)

    def select(self, kind, depth, make):
        condition, lhs, rhs = self.condition(depth), make(kind, depth), make(kind, depth)
        return self.add(f"arith.select {condition[0]}, {lhs[0]}, {rhs[0]} : {kind}",
                        [a if c else b for c, a, b in zip(condition[1], lhs[1], rhs[1], strict=False)])

    def condition(self, depth):
        choice, test = self.random.random(), self.random.choice(list(SYMBOLS))
        if choice < 0.25 and depth > 0:
            name = self.random.choice(["andi", "ori", "xori"])
            return self.binary(name, SIGNED[name], "i1", self.condition(depth - 1), self.condition(depth - 1))
        if choice < 0.5:
            kind, order = self.random.choice(list(FLOATS)), self.random.choice("ou")
            return self.binary(f"cmpf {order}{test},",
                               lambda a, b: order == "u" if a != a or b != b else SYMBOLS[test](a, b), kind,
                               self.real(kind, depth - 1), self.real(kind, depth - 1))
        kind = self.random.choice(list(INTEGERS))
        sign = "" if test in ("eq", "ne") else self.random.choice("su")
        read = (lambda a: a % 2**INTEGERS[kind]) if sign == "u" else int
        return self.binary(f"cmpi {sign}{test},", lambda a, b: SYMBOLS[test](read(a), read(b)), kind,
                           self.integer(kind, depth - 1), self.integer(kind, depth - 1))

    def integer(self, kind, depth):
        bits, choice = INTEGERS[kind], self.random.random()
        if depth <= 0:
            if choice < 0.3:
                return self.constant(self.edge(bits), kind)
            column = self.random.randrange(COLUMNS)
            load = self.add(f"memref.load %x[{self.place(column)}] : memref<?xi64>", self.inputs[column])
            return self.resize(load, "i64", kind)
        if choice < 0.2:
            other = self.random.choice(list(INTEGERS))
            return self.resize(self.integer(other, depth - 1), other, kind)
        if choice < 0.27:
            return self.select(kind, depth - 1, self.integer)
        if choice < 0.34:
            name, truth = self.random.choice([("extui", 1), ("extsi", -1)])
            return self.cast(name, lambda a: truth * a, self.condition(depth - 1), "i1", kind)
        name = self.random.choice([*SIGNED, *UNSIGNED, "addi", "subi", "muli"])
        lhs, rhs = self.integer(kind, depth - 1), self.integer(kind, depth - 1)
        if name.startswith("sh"):
            rhs = self.binary("andi", operator.and_, kind, rhs, self.constant(bits - 1, kind))
        elif "div" in name or "rem" in name:  # neither 0 nor -1
            rhs = self.binary("andi", operator.and_, kind, rhs, self.constant(-2, kind))
            rhs = self.binary("ori", operator.or_, kind, rhs, self.constant(2, kind))
        if name in SIGNED:
            return self.binary(name, lambda a, b: wrap(SIGNED[name](a, b), bits), kind, lhs, rhs)
        return self.binary(name, lambda a, b: wrap(UNSIGNED[name](a % 2**bits, b % 2**bits), bits), kind, lhs, rhs)

    def real(self, kind, depth):
        choice = self.random.random()
        if depth <= 0 and choice < 0.35:
            value = rounded(self.random.choice([0.1, -1 / 3, 1e-6, 1e-40, 1e22, -0.0, math.inf, math.nan]), kind)
            literal = self.add(f"arith.constant 0x{int(np.float64(value).view(np.uint64)):016X} : f64", [value] * ROWS)
            return literal if kind == "f64" else self.cast("truncf", float, literal, "f64", kind)
        if depth <= 0 or choice < 0.1:
            source = self.random.choice([k for k in INTEGERS if (k, kind) != ("i64", "bf16")])
            name, read = self.random.choice([("sitofp", int), ("uitofp", lambda a: a % 2**INTEGERS[source])])
            return self.cast(name, lambda a: rounded(read(a), kind), self.integer(source, depth - 1), source, kind)
        if choice < 0.3:
            other = self.random.choice([k for k in FLOATS if k[-2:] != kind[-2:]])
            name = "extf" if other[-2:] < kind[-2:] else "truncf"
            return self.cast(name, lambda a: rounded(a, kind), self.real(other, depth - 1), other, kind)
        if choice < 0.37:
            return self.select(kind, depth - 1, self.real)
        if choice < 0.47:
            operand = self.real(kind, depth - 1)
            return self.add(f"arith.negf {operand[0]} : {kind}", [-a for a in operand[1]])
        name = self.random.choice(list(REAL))
        result = self.binary(name, lambda a, b: rounded(REAL[name](a, b), kind), kind,
                             self.real(kind, depth - 1), self.real(kind, depth - 1))
        if name != "mulf":
            return result
        # A compiler may fuse a product into a sum, unless something stands between them.
        return self.binary("maximumf", REAL["maximumf"], kind, result, result)

    def store(self, column):
        """Stores an expression in a column of `y`, and gives its values."""
        kind = self.random.choice([*INTEGERS, *INTEGERS, *FLOATS])
        if kind in INTEGERS:
            name, values = self.resize(self.integer(kind, 3), kind, "i64")
        else:
            value = self.real(kind, 3)
            name, values = value if kind == "f64" else self.cast("extf", float, value, kind, "f64")
            name, _ = self.add(f"arith.bitcast {name} : f64 to i64")
        self.lines.append(f"memref.store {name}, %y[{self.place(column)}] : memref<?xi64>")
        return np.array(values, np.int64 if kind in INTEGERS else np.float64)


SIGNATURE = '%x: memref<?xi64> loc("x"), %y: memref<?xi64> loc("y")'
BOUNDS = f"%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n%rows = arith.constant {ROWS} : index"


def wrap_in_module(body, target):
    if target != "opencl":
        loop = f"scf.for %row = %c0 to %rows step %c1 {{\n{body}\n}}"
        return f"func.func @f({SIGNATURE}) {{\n{BOUNDS}\n{loop}\nreturn\n}}"
    return f"""module attributes {{gpu.container_module}} {{
      gpu.module @device {{ gpu.func @launch({SIGNATURE}) kernel {{\n%row = gpu.block_id x\n{body}\ngpu.return\n}} }}
      func.func @f({SIGNATURE}) {{\n{BOUNDS}
        gpu.launch_func @device::@launch blocks in (%rows, %c1, %c1) threads in (%c1, %c1, %c1)
            args(%x : memref<?xi64>, %y : memref<?xi64>)
        return
      }} }}"""


def main():
    target, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    np.seterr(all="ignore")
    generator = Generator()
    expected = [generator.store(column) for column in range(EXPRESSIONS)]
    (folder / "f.mlir").write_text(wrap_in_module("\n".join(generator.lines), target))
    np.save(folder / "x.npy", np.array(generator.inputs, np.int64).ravel())
    np.save(folder / "y.npy", np.zeros(EXPRESSIONS * ROWS, np.int64))
    subprocess.run(["loopy-run", "f.mlir", f"--target={target}", "--arg", "x=x.npy", "--arg", "y=y.npy",
                    "--output-dir", "out"], cwd=folder, check=True)
    results = np.load(folder / "out/y.npy").reshape(EXPRESSIONS, ROWS)
    for column, (got, wanted) in enumerate(zip(results, expected, strict=False)):
        same = (got == wanted.view(np.int64)) | (np.isnan(wanted) & np.isnan(got.view(wanted.dtype)))
        assert same.all(), f"y[row + {column * ROWS}] is {got.view(wanted.dtype)[~same]}, not {wanted[~same]}"


main()
