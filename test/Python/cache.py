"""A library is compiled once for each content, also by processes that start together."""

# REQUIRES: gcc
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: %{python} %s

import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import loopy_mlir as lm
from checks import raises, same

SOURCE = "kernel k\n domain {[i]: 0 <= i < n}\n extern f(int32): int32\nbegin\n y[i] = f(i)\nend\n"
cache, log = Path(os.environ["LOOPY_MLIR_CACHE"]), Path("log")

# These commands count the compilations.
commands = Path("bin").absolute()
commands.mkdir()
(commands / "loopy-translate").symlink_to(shutil.which("loopy-translate"))
(commands / "loopy-compile").write_text(f'#!/bin/sh\necho >> log\nexec {shutil.which("loopy-compile")} "$@"\n')
(commands / "loopy-compile").chmod(0o755)
os.environ["LOOPY_MLIR_BIN"] = str(commands)

Path("k.knl").write_text(SOURCE)
Path("f.c").write_text("int f(int i) { return 2 * i; }")
Path("outer.flags").write_text("@inner.flags\n")
Path("inner.flags").write_text("--fix-parameters=values=n:3\n")
CALL = "loopy_mlir.compile('k.knl', '@outer.flags', link=['f.c'])()['y']"


def expect(values, compilations):
    same(eval(CALL, {"loopy_mlir": lm}), values, "int32")
    assert log.read_text() == "\n" * compilations


children = [subprocess.Popen([sys.executable, "-c", f"import loopy_mlir; assert list({CALL}) == [0, 2, 4]"])
            for _ in range(3)]
assert [child.wait() for child in children] == [0] * 3
expect([0, 2, 4], 1)

# The text, the files that options name, and the compiler all count.
Path("inner.flags").write_text("--fix-parameters=values=n:2\n")
expect([0, 2], 2)
Path("f.c").write_text("int f(int i) { return 3 * i; }")
expect([0, 3], 3)
Path("k.knl").write_text(SOURCE.replace("f(i)", "f(i) + 1"))
expect([1, 4], 4)
os.utime(commands / "loopy-compile", (0, 0))
expect([1, 4], 5)

# A failure leaves nothing behind, and an entry that lost its library is made again.
with raises(lm.CompileError, "undefined", "f"):
    lm.compile(SOURCE)
assert not [entry for entry in cache.iterdir() if entry.suffix]
for library in cache.glob("*/kernel.so"):
    library.unlink()
expect([1, 4], 7)

# So is one whose library was cut short.
for library in cache.glob("*/kernel.so"):
    library.with_name("short").write_bytes(library.read_bytes()[:5000])
    library.with_name("short").replace(library)
expect([1, 4], 8)

os.environ["LOOPY_MLIR_CACHE"] = "k.knl/cache"
with warnings.catch_warnings(record=True) as caught:
    expect([1, 4], 9)
assert "cannot write to the cache" in str(caught[0].message)

os.environ["LOOPY_MLIR_BIN"] = "nowhere"
with raises(lm.LoopyError, "cannot find the command 'loopy-translate' in nowhere"):
    lm.compile(SOURCE)
