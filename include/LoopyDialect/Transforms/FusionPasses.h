// Making one kernel of several.

#ifndef LOOPYDIALECT_TRANSFORMS_FUSIONPASSES_H
#define LOOPYDIALECT_TRANSFORMS_FUSIONPASSES_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Transforms/FusionPasses.h.inc"

/// Replaces some kernels of `module` by one that does the work of all, and
/// returns that. A failure changes nothing.
FailureOr<KernelOp> fuseKernels(ModuleOp module,
                                const FuseKernelsOptions &options);

} // namespace mlir::loopy

#endif
