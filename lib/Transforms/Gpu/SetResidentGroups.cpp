// --set-resident-groups: says how many groups should share a multiprocessor.

#include "LoopyDialect/Transforms/GpuPasses.h"
#include "LoopyDialect/Transforms/Launches.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

LogicalResult setResidentGroups(Transaction &edit, int64_t count) {
  if (count < 1 || count > maxResidentGroups)
    return edit.emitError() << "'count' must be between 1 and "
                            << maxResidentGroups << ", but is " << count;
  KernelOp kernel = edit.getKernel();
  edit.onUndo([kernel, old = kernel->getDiscardableAttrDictionary()] {
    kernel->setDiscardableAttrs(old);
  });
  kernel->setDiscardableAttr(
      residentGroupsMark, Builder(edit.getContext()).getI32IntegerAttr(count));
  return success();
}

const Transformation SetResidentGroupsTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      int64_t count = arguments.number("count");
      return arguments ? LogicalResult(setResidentGroups(edit, count))
                       : failure();
    }};

} // namespace mlir::loopy
