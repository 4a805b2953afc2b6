"""Loading a library needs neither the commands nor LLVM."""

# REQUIRES: gcc
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: loopy-compile %source/examples/matmul/matmul.knl -o k.so
# RUN: sed 's/sum(/-sum(/' %source/examples/matmul/matmul.knl | loopy-compile - -o negated.so
# RUN: echo 'int loopy_format_version(void) { return 77; }' | gcc -shared -x c - -o future.so
# RUN: echo 'int other;' | gcc -shared -x c - -o other.so
# RUN: %{python} %s

import os
from pathlib import Path

import loopy_mlir as lm
import numpy as np
from checks import raises, same

os.environ["PATH"] = os.environ["LOOPY_MLIR_BIN"] = "nowhere"
a = np.float32([[1, 2], [3, 4]])
first = lm.load("k.so")
same(first(a=a, b=a)["c"], a @ a)
assert not any(name in Path("/proc/self/maps").read_text() for name in ("libLLVM", "libMLIR", "libisl"))

# A file that has been replaced gives its new code, and the old code stays usable.
os.replace("negated.so", "k.so")
same(lm.load("k.so", "matmul")(a=a, b=a)["c"], -a @ a)
same(first(a=a, b=a)["c"], a @ a)

with raises(lm.LoopyError, "format version 77"):
    lm.load("future.so")
with raises(lm.LoopyError, "was not made by loopy-compile"):
    lm.load("other.so")
with raises(lm.LoopyError, "cannot load", "load.py"):
    lm.load(__file__)
Path("short.so").write_bytes(Path("k.so").read_bytes()[:20000])
with raises(lm.LoopyError, "short.so is truncated"):
    lm.load("short.so")
with raises(FileNotFoundError, "missing.so"):
    lm.load("missing.so")
