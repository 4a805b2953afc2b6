// The passes that turn upstream loops into kernels.

include "mlir/Pass/PassBase.td"

def ConvertLinalgToLoopy : Pass<"convert-linalg-to-loopy", "::mlir::ModuleOp"> {
  let summary = "Turn chains of ops on tensors or memrefs into kernels";
  let description = [{
    Each chain of structured ops in a `func.func`, with the views, pads, copies
    and loops among them, becomes one private kernel and a `loopy.invoke`. The
    kernel is `FUNCTION_OP`, after its op with the most loops. Its loops are the
    inames `i0`, `i1`, ..., and its arguments the arrays `a0`, `a1`, .... An op
    that cannot be converted stays, with a remark, and ends its chain.
  }];
  let options = [
    ListOption<"ops", "ops", "std::string", "Convert only ops with such names, as in linalg.conv*">,
    ListOption<"functions", "functions", "std::string", "Convert only in functions with such names">,
    Option<"chains", "chains", "bool", "true", "If false, each op of linalg is a kernel, and nothing else is converted">
  ];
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
  }];
}
