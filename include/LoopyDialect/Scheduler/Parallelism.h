// Finds loops whose iterations are independent, and gives them launches.

#ifndef LOOPYDIALECT_SCHEDULER_PARALLELISM_H
#define LOOPYDIALECT_SCHEDULER_PARALLELISM_H

#include "LoopyDialect/Analysis/LoopSurvey.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

/// Gives the instructions within `inames` a launch of their own in each
/// iteration of `enclosing`, and calls `steps` to put them on hardware axes. If
/// the result could not be lowered, it undoes all that and reports nothing.
LogicalResult tryInParallel(Transaction &edit, ArrayRef<std::string> inames,
                            ArrayRef<std::string> enclosing,
                            function_ref<LogicalResult()> steps);

/// The edit that gives such a nest its launch, for a step that does more.
LogicalResult separateLaunch(KernelOp kernel, ArrayRef<std::string> inames,
                             ArrayRef<std::string> enclosing);

/// Whether a copy of `kernel` can be finalized.
bool passesChecks(KernelOp kernel);

} // namespace mlir::loopy

#endif
