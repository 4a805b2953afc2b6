"""Whatever decides a library's code is part of its key, and is read when `compile` is called."""

# REQUIRES: gcc
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: %{python} %s

import os
import subprocess
from pathlib import Path

import loopy_mlir as lm
import numpy as np
from checks import raises, run_tests

SOURCE = "kernel k\n extern f(int32): int32\nbegin\n y = f(1)\nend\n"


def value(*passes, **keywords):
    return lm.compile(SOURCE, passes, **keywords)()["y"]


def test_headers_and_quoted_names():
    Path("my f.c").write_text('#include "f.h"\nint f(int i) { return VALUE; }')
    Path("my inner.flags").write_text('"--link=my f.c"')
    Path("outer.flags").write_text("@my\\ inner.flags")
    for number in 1, 2, 1:
        Path("f.h").write_text(f"#define VALUE {number}")
        assert value("@outer.flags") == number


def test_c_flags():
    def wave():
        return lm.compile("kernel k\n arg x: float64\nbegin\n y = sin(x)\nend", target="c")(x=0)["y"]

    assert wave() == 0
    os.environ["LOOPY_CFLAGS"] = "-include choice.h"
    for name, number in ("cos", 1), ("tan", 0):
        Path("choice.h").write_text(f"#include <math.h>\n#define sin {name}")
        assert wave() == number
    del os.environ["LOOPY_CFLAGS"]


def test_rebuilt_library():
    for name, flags in ("libplain.so", []), ("libnamed.so", ["-Wl,-soname,libnamed.so"]):
        kernels = []
        for number in range(3):
            subprocess.run(["gcc", "-shared", "-xc", "-", "-o", name, *flags], check=True,
                           input=f"int f(int i) {{ return {number}; }}".encode())
            kernels.append(lm.compile(SOURCE, link=[name]))
        assert [kernel()["y"] for kernel in kernels] == [0, 1, 2]


def test_open_types_keep_the_options():
    Path("size.flags").write_text("--fix-parameters=values=n:3 --link=twice.c")
    Path("twice.c").write_text("int f(int i) { return 2 * i; }")
    kernel = lm.compile("kernel k\n domain {[i]: 0 <= i < n}\n extern f(int32): int32\nbegin\n y[i] = x * f(i)\nend",
                        "@size.flags")
    Path("size.flags").write_text("--fix-parameters=values=n:2")
    here = os.getcwd()
    os.chdir("/")
    assert list(kernel(x=np.int32(1))["y"]) == [0, 2, 4]
    os.chdir(here)
    with raises(lm.CompileError, "cannot read the response file 'missing.flags'"):
        lm.compile("kernel k\nbegin\n y = x\nend", "@missing.flags")


def test_size_limit():
    def make(number):
        return lm.compile(f"kernel k\nbegin\n y = {number}\nend").path

    os.environ["LOOPY_MLIR_CACHE"] = "small"
    first, second = make(1), make(2)
    Path("small/notes").mkdir()
    os.environ["LOOPY_MLIR_CACHE_MB"] = str(2.7 * first.stat().st_size / 2**20)
    make(1)
    assert make(3).exists() and first.exists() and not second.exists() and Path("small/notes").exists()
    os.environ["LOOPY_MLIR_CACHE_MB"] = "much"
    with raises(lm.LoopyError, "LOOPY_MLIR_CACHE_MB must be a number"):
        make(4)


run_tests(globals())
