"""Passes that run on many nested modules at once give what they give one at a time."""

# RUN: %python %s

import subprocess

MODULE = """
module @m%d {
  func.func @f(%%a: memref<?x%dxf32>, %%x: memref<?xf32>, %%y: memref<?xf32>, %%t: tensor<4xi128>, %%v: i128) {
    linalg.matvec ins(%%a, %%x : memref<?x%dxf32>, memref<?xf32>) outs(%%y : memref<?xf32>)
    %%stays = linalg.fill ins(%%v : i128) outs(%%t : tensor<4xi128>) -> tensor<4xi128>
    return
  }
}
"""
SPLIT = "convert-linalg-to-loopy,split-iname{iname=i0 inner-length=8 outer-tag=g.0 inner-tag=l.0 within=id:s0}"


def run(count, passes, *flags):
    source = "".join(MODULE % (k, k + 2, k + 2) for k in range(count))
    command = ["loopy-opt", f"--pass-pipeline=builtin.module(builtin.module({SPLIT},{passes}))", *flags]
    result = subprocess.run(command, input=source, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("remark: 'linalg.fill' is not converted") == count, result.stderr
    return result.stdout


for count, lowering in [(48, "lower-to-openmp"), (8, "lower-to-nvvm"), (8, "lower-to-spirv")]:
    assert run(count, lowering) == run(count, lowering, "--mlir-disable-threading"), lowering

# Reports come in any order, but each comes whole.
reports = [
    sorted(run(32, "print-kernel-stats,print-dependency-graph", "-o", "/dev/null", *flags).splitlines())
    for flags in ([], ["--mlir-disable-threading"])
]
assert reports[0] == reports[1]
