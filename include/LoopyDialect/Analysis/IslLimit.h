// Ends a piece of work on a kernel with an error once isl has taken too many
// steps for it.

#ifndef LOOPYDIALECT_ANALYSIS_ISLLIMIT_H
#define LOOPYDIALECT_ANALYSIS_ISLLIMIT_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

/// About what isl does in a second. The limit is given in this unit, but no
/// clock is read.
constexpr uint64_t islStepsPerSecond = 5'000'000;
constexpr unsigned defaultIslSeconds = 10;

/// Sets the limit for all threads, or lifts it for 0.
void setIslLimit(unsigned seconds);
uint64_t getIslStepLimit();

/// Runs `work` under the limit, or under what is left of it if an outer call is
/// running. Past the limit it fails, whatever `work` gives, and that is the
/// only error.
LogicalResult withinIslLimit(KernelOp kernel,
                             function_ref<LogicalResult()> work);

} // namespace mlir::loopy

#endif
