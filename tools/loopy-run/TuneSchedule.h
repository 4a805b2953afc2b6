// Searches the choices of --auto-schedule, one at a time.

#ifndef LOOPY_TOOLS_RUN_TUNESCHEDULE_H
#define LOOPY_TOOLS_RUN_TUNESCHEDULE_H

#include "Options.h"

namespace mlir::loopy::runtime {

bool hasAutomaticSchedule(const Options &options);

/// Compiles and times variants of the schedule, prints the best, and puts it
/// into `options`.
Status tuneSchedule(Options &options);

} // namespace mlir::loopy::runtime

#endif
