// Compiles kernels for AMD GPUs.

#ifndef LOOPYDIALECT_CONVERSION_GPUTOROCDL_H
#define LOOPYDIALECT_CONVERSION_GPUTOROCDL_H

#include "LoopyDialect/Conversion/TargetOptions.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::loopy {

/// Runs what has not run of `lowerToGPU`, with the chip's wavefront as the
/// sub-group, then replaces the `gpu.module`s by one `gpu.binary` that holds a
/// code object. The default chip is gfx942.
LogicalResult lowerToROCDL(ModuleOp module, const TargetOptions &options);

} // namespace mlir::loopy

#endif
