// Transformations of kernels with several launches.

#ifndef LOOPYDIALECT_TRANSFORMS_LAUNCHPASSES_H
#define LOOPYDIALECT_TRANSFORMS_LAUNCHPASSES_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Transforms/LaunchPasses.h.inc"

/// Carries private and local temporaries across global barriers in global
/// memory. It prepares the kernel first. A failure changes nothing.
LogicalResult
saveAndReloadTemporaries(KernelOp kernel,
                         const SaveAndReloadTemporariesOptions &options = {});

/// Does the same for a prepared kernel whose global barriers are all `partial`.
/// Reductions add those, and their users never asked for a second launch.
LogicalResult saveAcrossAddedBarriers(KernelOp kernel);

} // namespace mlir::loopy

#endif
