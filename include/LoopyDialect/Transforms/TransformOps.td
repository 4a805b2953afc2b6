// The transform ops that are not made from a pass's record.

include "mlir/Dialect/Transform/IR/TransformDialect.td"
include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Loopy_MatchOp : Op<Transform_Dialect, "loopy.match",
    [DeclareOpInterfaceMethods<TransformOpInterface>,
     DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "makes handles to kernels and their parts";
  let description = [{
    Has one result for each pattern. The result's type says what to look for in
    `target`, which holds modules or kernels: `!transform.op<"loopy.kernel">`,
    or the same with `iname`, `instruction`, `variable` or `rule`. A pattern is
    a glob on names. For instructions, one with a colon is a match expression.

    It only reads `target`. A pattern that matches nothing is a silenceable
    failure.

    ```mlir
    %i, %stores = transform.loopy.match %kernel ["i", "writes:c"]
        : (!kernel) -> (!iname, !instruction)
    ```
  }];
  let cppNamespace = "::mlir::loopy";
  let arguments = (ins TransformHandleTypeInterface:$target, StrArrayAttr:$patterns);
  let results = (outs Variadic<TransformHandleTypeInterface>:$matches);
  let assemblyFormat = "$target $patterns attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Loopy_ConvertLinalgOp : Op<Transform_Dialect, "loopy.convert_linalg_to_loopy",
    [DeclareOpInterfaceMethods<TransformOpInterface>,
     DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "turns some ops on tensors or memrefs into kernels";
  let description = [{
    Does what `--convert-linalg-to-loopy` does, to the ops that `target` holds and
    to those inside them. Neighbours among these share a kernel. It consumes
    `target`, and gives the kernels. Making none is a silenceable failure.

    ```mlir
    %kernels = transform.loopy.convert_linalg_to_loopy %products
        : (!transform.any_op) -> !transform.op<"loopy.kernel">
    ```
  }];
  let cppNamespace = "::mlir::loopy";
  let arguments = (ins TransformHandleTypeInterface:$target);
  let results = (outs TransformHandleTypeInterface:$kernels);
  let assemblyFormat = "$target attr-dict `:` functional-type(operands, results)";
}
