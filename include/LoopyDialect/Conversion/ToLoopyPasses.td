// The passes that turn upstream loops into kernels.

include "mlir/Pass/PassBase.td"

def ConvertLinalgToLoopy : Pass<"convert-linalg-to-loopy", "::mlir::ModuleOp"> {
  let summary = "Turn structured ops on memrefs into kernels";
  let description = [{
    Each structured op in a `func.func` becomes a kernel `FUNCTION_OP` and a
    `loopy.invoke`. Its loops are the inames `i0`, `i1`, ..., and its memrefs the
    arrays `a0`, `a1`, .... Dynamic sizes, strides and offsets become scalar
    arguments. A sum, product, minimum or maximum into one output becomes a
    `loopy.reduce`. An op that cannot be converted stays, with a remark.

    Different arguments of the function are taken not to overlap.
  }];
}

def ConvertAffineToLoopy : Pass<"convert-affine-to-loopy", "::mlir::ModuleOp"> {
  let summary = "Turn affine loop nests into kernels";
  let description = [{
    Each outermost `affine.for` or `affine.parallel` in a `func.func` becomes a
    kernel `FUNCTION_nest` and a `loopy.invoke`. Its loops are the inames `i0`,
    `i1`, ..., and its stores the instructions `s0`, `s1`, ..., in the order
    written. An instruction depends on an earlier one only if they can touch the
    same element, one writing. A loop that cannot be converted stays, with a
    remark, and the loops in it are tried instead.

    Different arguments of the function are taken not to overlap.
  }];
}
