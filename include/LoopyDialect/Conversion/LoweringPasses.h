// The passes that check kernels and lower them to upstream dialects.

#ifndef LOOPYDIALECT_CONVERSION_LOWERINGPASSES_H
#define LOOPYDIALECT_CONVERSION_LOWERINGPASSES_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

/// Reports what lowering would report, and leaves the kernel as it is.
LogicalResult checkKernel(KernelOp kernel);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Conversion/LoweringPasses.h.inc"

} // namespace mlir::loopy

#endif
