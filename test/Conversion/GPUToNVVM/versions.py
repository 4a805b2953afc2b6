# The PTX version suits the chip and the arguments, and a chip that the toolkit has dropped gets PTX alone.
# REQUIRES: nvcc
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %S/../Inputs/device.mlir

import subprocess
import sys
from pathlib import Path


def compile_for(chip, source, *flags):
    return subprocess.run(["loopy-compile", source, f"--chip={chip}", *flags], capture_output=True, text=True)


for chip, version in ("sm_35", "6.3"), ("sm_60", "6.3"), ("sm_70", "6.0"), ("sm_80", "7.0"):
    ptx = compile_for(chip, sys.argv[1], "--emit=ptx")
    assert f".version {version}\n" in ptx.stdout and "shfl.sync" in ptx.stdout, ptx.stderr
    library = compile_for(chip, sys.argv[1], "--target=cuda", "-o", "device.so")
    assert library.returncode == 0, library.stderr


def write_sum(count):
    names = [f"a{k}" for k in range(count)]
    Path("many.knl").write_text(f"""kernel many
  domain {{[i]: 0 <= i < 4}}
  arg {", ".join(names)}: float32[4]
begin
  y[i] = {" + ".join(f"{name}[i]" for name in names)}
end
""")


write_sum(600)
assert ".version 8.1\n" in compile_for("sm_80", "many.knl", "--emit=ptx").stdout
assert ".version 8.6\n" in compile_for("sm_100", "many.knl", "--emit=ptx").stdout
assert compile_for("sm_80", "many.knl", "--target=cuda", "-o", "many.so").returncode == 0
for count, chip, message in (600, "sm_60", "4808 bytes, but sm_60 allows 4096"), (4100, "sm_90", "allows 32764"):
    write_sum(count)
    refusal = compile_for(chip, "many.knl", "--emit=ptx")
    assert refusal.returncode == 1 and ": error: the arguments of 'many_launch0' take" in refusal.stderr
    assert message in refusal.stderr, refusal.stderr
