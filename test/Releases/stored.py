# REQUIRES: x86_64
# RUN: rm -rf %t && mkdir %t && cd %t && env PYTHONPATH=%source/python %python %s %S/Inputs
"""What each release in Inputs/ has read or written still opens, and gives the same values."""

import lzma
import subprocess
import sys
from pathlib import Path

import loopy_mlir
import numpy as np

x = np.arange(9.0) ** 2
np.save("x.npy", x)
right = {"y": np.cumsum(x * np.tile([1, -2, 3], 3)), "z": 2 * x[:3], "picked": [-1, 1, 4, 0, 0, 25, 36]}
releases = sorted(Path(sys.argv[1]).iterdir())
assert releases
for release in releases:
    library = Path(f"{release.name}.so").absolute()
    library.write_bytes(lzma.decompress((release / "library.so.xz").read_bytes()))
    for words in ([release / "kernels.knl", f"@{release}/tiled.flags"], [release / "module.mlir"],
                  [release / "module.mlirbc"], [library]):
        subprocess.run(["loopy-run", *words, "--arg", "x=x.npy", "--check", "--output-dir", "out"], check=True)
        for name, values in right.items():
            np.testing.assert_array_equal(np.load(f"out/{name}.npy"), values, str(words))
            Path(f"out/{name}.npy").unlink()
    outputs = loopy_mlir.load(library)(x=x)
    for name, values in right.items():
        np.testing.assert_array_equal(outputs[name], values)
    text, bytecode = (subprocess.check_output(["loopy-opt", release / f"module.{kind}"]) for kind in ("mlir", "mlirbc"))
    assert text == bytecode and b"loopy.invoke @mix" in text
