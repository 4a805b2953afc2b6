// Counts the distinct elements that some accesses to one variable touch.

#ifndef LOOPYDIALECT_LIB_ANALYSIS_STATISTICS_FOOTPRINTS_H
#define LOOPYDIALECT_LIB_ANALYSIS_STATISTICS_FOOTPRINTS_H

#include "Executions.h"

namespace mlir::loopy {

/// `accesses` is not empty, and all are to one variable.
/// An element counts once in each iteration of the loops `apart`.
Count countDistinctElements(ArrayRef<Access> accesses, PointCounter &points,
                            Executions &executions, ValueRange apart);

} // namespace mlir::loopy

#endif
