// Reorders the signature.

#include "ArrayEdits.h"

namespace mlir::loopy {

LogicalResult setArgumentOrder(Transaction &edit,
                               ArrayRef<VariableOp> arguments) {
  KernelOp kernel = edit.getKernel();
  DenseSet<Value> listed;
  for (VariableOp argument : arguments) {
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
  return edit.rewrite("set-argument-order", [&] {
    setSignature(edit, arguments);
    return success();
  });
}

const Transformation SetArgumentOrderTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      auto order = arguments.variables("arg-names");
      return arguments ? LogicalResult(setArgumentOrder(edit, order))
                       : failure();
    },
    [](Arguments &arguments) { return arguments.hasVariables("arg-names"); }};

} // namespace mlir::loopy
