// Writes kernels as `.knl` text.

#include "LoopyDialect/Target/KernelFile.h"

namespace mlir::loopy {

LogicalResult exportKernelFile(ModuleOp module, raw_ostream &output) {
  return emitError(module.getLoc()) << "exporting is not supported yet";
}

} // namespace mlir::loopy
