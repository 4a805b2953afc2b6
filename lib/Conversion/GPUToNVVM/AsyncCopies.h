// Copies from global to local memory with `cp.async`.

#ifndef LOOPY_LIB_CONVERSION_GPUTONVVM_ASYNCCOPIES_H
#define LOOPY_LIB_CONVERSION_GPUTONVVM_ASYNCCOPIES_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir {
class LLVMTypeConverter;
} // namespace mlir

namespace mlir::loopy {

/// Keeps `deferrableMark` on the stores that can be asynchronous copies, and
/// makes the function wait for those at each barrier.
void prepareAsyncCopies(gpu::GPUFuncOp function);

/// Converts the marked stores.
void populateAsyncCopyPatterns(const LLVMTypeConverter &converter,
                               RewritePatternSet &patterns);

} // namespace mlir::loopy

#endif
