// Tells whether a kernel can be lowered, and leaves it as it is.

#include "LoopyDialect/Conversion/LoweringPasses.h"
#include "LoopyDialect/Transforms/Prepare.h"
#include "Plan.h"

namespace mlir::loopy {

LogicalResult checkKernel(KernelOp kernel) {
  // The copy stands beside the functions that it calls.
  OwningOpRef<KernelOp> copy = cast<KernelOp>(OpBuilder(kernel).clone(*kernel));
  if (failed(finalizeKernel(*copy)))
    return failure();
  KernelSets sets(*copy);
  return planKernel(sets);
}

} // namespace mlir::loopy
