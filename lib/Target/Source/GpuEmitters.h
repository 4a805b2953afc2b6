// Writes the device functions and the host functions of the `gpu` form.

#ifndef LOOPY_TARGET_SOURCE_GPUEMITTERS_H
#define LOOPY_TARGET_SOURCE_GPUEMITTERS_H

#include "Language.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::loopy::source {

/// Writes `kernel` in CUDA, HIP or OpenCL C.
LogicalResult emitKernel(gpu::GPUFuncOp kernel, Language &language, Code &code);

/// Writes the host `function` that launches kernels. For OpenCL, whose host
/// code is far from the kernels, the result is an outline for a comment.
LogicalResult emitLauncher(FunctionOpInterface function, Language &language,
                           SymbolTableCollection &symbols, Code &code);

/// Returns the local memory that a launch of `kernel` has to ask for. That is
/// all of it if CUDA allows no static arrays so large, and otherwise none.
int64_t getDynamicLocalBytes(gpu::GPUFuncOp kernel, const Language &language);

} // namespace mlir::loopy::source

#endif // LOOPY_TARGET_SOURCE_GPUEMITTERS_H
