// Counts the distinct elements that some accesses to one variable touch.

#ifndef LOOPYDIALECT_LIB_ANALYSIS_STATISTICS_FOOTPRINTS_H
#define LOOPYDIALECT_LIB_ANALYSIS_STATISTICS_FOOTPRINTS_H

#include "Executions.h"

namespace mlir::loopy {

/// `accesses` is not empty, and all are to one variable.
Count countDistinctElements(ArrayRef<Access> accesses, PointCounter &points,
                            Executions &executions);

} // namespace mlir::loopy

#endif
