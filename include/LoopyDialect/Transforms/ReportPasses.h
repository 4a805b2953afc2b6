// Statistics of kernels at any stage, and the passes that describe kernels.

#ifndef LOOPYDIALECT_TRANSFORMS_REPORTPASSES_H
#define LOOPYDIALECT_TRANSFORMS_REPORTPASSES_H

#include "LoopyDialect/Analysis/Statistics/KernelStatistics.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

/// Counts a prepared and linearized copy of `kernel`. `options.within` is asked
/// about the instructions as they are now, those of functions included. It is
/// an error if the formulas do not hold for `parameters`. If the instructions
/// have no order yet, there is a warning and no table of synchronization.
FailureOr<KernelStatistics>
gatherStatistics(KernelOp kernel, const StatisticsOptions &options = {},
                 const Bindings &parameters = {});

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Transforms/ReportPasses.h.inc"

} // namespace mlir::loopy

#endif
