// Lowers a module's kernels to upstream dialects. Each function first runs the
// stages that have not run yet, and leaves the module's other ops alone.

#ifndef LOOPYDIALECT_CONVERSION_LOWERING_H
#define LOOPYDIALECT_CONVERSION_LOWERING_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::loopy {

/// Makes each kernel a `func.func`, with `scf.parallel` for group axes.
LogicalResult lowerToSCF(ModuleOp module);

/// The same, with `omp` for `scf.parallel`.
LogicalResult lowerToOpenMP(ModuleOp module);

struct GpuLoweringOptions {
  /// The width of `gpu.shuffle`, or 0 to reduce through local memory alone.
  unsigned subgroupSize = 32;
};

/// Makes each kernel a `gpu.module` and a `func.func` that launches it.
LogicalResult lowerToGPU(ModuleOp module,
                         const GpuLoweringOptions &options = {});

/// Adds the dialects that these create, for a pass's `getDependentDialects`.
void insertLoweredDialects(DialectRegistry &registry);

} // namespace mlir::loopy

#endif
