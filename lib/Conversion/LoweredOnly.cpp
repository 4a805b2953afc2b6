// Lets the back ends run on modules that are lowered already.

#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

LogicalResult lowerToSCF(ModuleOp module) {
  for (KernelOp kernel : module.getOps<KernelOp>())
    return emitError(kernel.getLoc(), "the kernel is not lowered");
  return success();
}

LogicalResult lowerToOpenMP(ModuleOp module) { return lowerToSCF(module); }

LogicalResult lowerToGPU(ModuleOp module, const GpuLoweringOptions &) {
  return lowerToSCF(module);
}

void insertLoweredDialects(DialectRegistry &) {}

} // namespace mlir::loopy
