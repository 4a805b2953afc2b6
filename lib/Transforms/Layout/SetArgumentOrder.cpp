// Reorders the signature.

#include "Arrays.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_SETARGUMENTORDER
#include "LoopyDialect/Transforms/LayoutPasses.h.inc"

LogicalResult setArgumentOrder(KernelOp kernel,
                               const SetArgumentOrderOptions &options) {
  auto arguments = requireVariables(kernel, "arg-names", options.argNames);
  if (failed(arguments))
    return failure();
  DenseSet<Value> listed;
  for (VariableOp argument : *arguments) {
    if (!argument.isArgument())
      return optionError(argument)
             << "'" << argument.getName() << "' is no argument";
    listed.insert(argument);
  }
  SmallVector<Value> missing;
  for (VariableOp argument : kernel.getArguments())
    if (!listed.contains(argument))
      missing.push_back(argument);
  if (!missing.empty())
    return emitError(kernel.getLoc())
           << "'arg-names' leaves out " << quotedNames(missing);
  setSignature(kernel, *arguments);
  return success();
}

namespace {
struct SetArgumentOrderPass
    : KernelPass<impl::SetArgumentOrderBase<SetArgumentOrderPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp kernel) override {
    return hasVariables(kernel, argNames);
  }
  LogicalResult transform(KernelOp kernel) override {
    return setArgumentOrder(kernel, {llvm::to_vector(argNames)});
  }
};
} // namespace

} // namespace mlir::loopy
