"""compare.py EXPECTED.mlir ACTUAL.mlir...: runs each function `test_*` of modules in upstream dialects.

All get the same random arguments, and must leave the same values in their memrefs. In EXPECTED, `{test.shape = [..]}`
gives an argument's dynamic shape, and `{test.value = ..}` a scalar's value.
"""

import ast
import ctypes
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

PIPELINE = (
    "builtin.module(func.func(convert-linalg-to-loops,llvm-request-c-wrappers),expand-strided-metadata,lower-affine,"
    "convert-complex-to-standard,arith-expand,convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts)"
)
TYPES = {"f32": "f4", "f64": "f8", "i1": "?", "i8": "i1", "i32": "i4", "i64": "i8", "index": "i8", "complex<f32>": "c8"}


def load(path, library):
    text = Path(path).read_bytes()
    for command in (
        ["mlir-opt", f"--pass-pipeline={PIPELINE}"],
        ["mlir-translate", "--mlir-to-llvmir"],
        ["clang", "-w", "-shared", "-fPIC", "-x", "ir", "-", "-lm", "-o", library],
    ):
        text = subprocess.run(command, input=text, stdout=subprocess.PIPE, check=True).stdout
    return ctypes.CDLL(library)


def make_argument(text, random):
    given = re.search(r"test\.\w+ = (.*)\}", text)
    memref = re.search(r"memref<((?:[\d?]+x)*)(complex<f32>|\w+)", text)
    if not memref:
        scalar = np.dtype(TYPES[text.split(":")[1].split()[0]])
        return np.ctypeslib.as_ctypes_type(scalar)(ast.literal_eval(given[1]))
    shape = ast.literal_eval(given[1]) if given else [int(size) for size in memref[1].split("x")[:-1]]
    dtype = np.dtype(TYPES[memref[2]])
    values = random.uniform(0.5, 1.5, shape) if dtype.kind in "fc" else random.integers(0, 4, shape)
    if dtype.kind == "c":
        values = values + 1j * random.uniform(-1, 1, shape)
    return np.array(values > 1 if dtype.kind == "b" else values, dtype)


def call(library, name, parameters):
    random = np.random.default_rng(0)
    arguments = [make_argument(text, random) for text in parameters]

    def describe(array):
        fields = [array.ctypes.data] * 2 + [0, *array.shape] + [step // array.itemsize for step in array.strides]
        return (ctypes.c_int64 * len(fields))(*fields)

    library[f"_mlir_ciface_{name}"](*[describe(a) if isinstance(a, np.ndarray) else a for a in arguments])
    return [a for a in arguments if isinstance(a, np.ndarray)]


with tempfile.TemporaryDirectory() as folder:
    expected, *others = [load(path, f"{folder}/{number}.so") for number, path in enumerate(sys.argv[1:])]
    functions = re.findall(r"^func\.func @(test_\w+)\((.*?)\) \{$", Path(sys.argv[1]).read_text(), re.M | re.S)
    assert functions
    for name, signature in functions:
        parameters = [text.rstrip(", \n") for text in signature.split("%")[1:]]
        for other in others:
            for have, want in zip(call(other, name, parameters), call(expected, name, parameters), strict=True):
                np.testing.assert_allclose(have, want, rtol=1e-5, atol=1e-6, err_msg=name)
