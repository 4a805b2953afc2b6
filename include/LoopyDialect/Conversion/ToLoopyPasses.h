// Turns upstream loops into kernels. ToLoopyPasses.td describes each pass.

#ifndef LOOPYDIALECT_CONVERSION_TOLOOPYPASSES_H
#define LOOPYDIALECT_CONVERSION_TOLOOPYPASSES_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

/// Each does what the pass of its name does, and returns the new kernels.
SmallVector<KernelOp> convertLinalgToLoopy(ModuleOp module);
SmallVector<KernelOp> convertAffineToLoopy(ModuleOp module);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Conversion/ToLoopyPasses.h.inc"

} // namespace mlir::loopy

#endif
