// The lines that loopy-run prints: summaries, comparisons and timings.

#ifndef LOOPY_TOOLS_RUN_REPORT_H
#define LOOPY_TOOLS_RUN_REPORT_H

#include "Bind.h"

namespace mlir::loopy::runtime {

/// The type, the shape and some of the elements.
std::string summarize(const std::string &name, const Array &array);

/// Fails at the first element that differs. Integers must be equal. Floats may
/// differ, relative to the array's largest, by the square root of the coarsest
/// rounding error among the kernel's arguments.
Status compare(const Signature &signature, const NamedArrays &outputs,
               const NamedArrays &expected, std::string &report);

std::string describeTimes(const Signature &signature, const Values &values,
                          std::vector<double> seconds);

} // namespace mlir::loopy::runtime

#endif
