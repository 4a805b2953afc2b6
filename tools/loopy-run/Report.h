// The lines that loopy-run prints: summaries and timings.

#ifndef LOOPY_TOOLS_RUN_REPORT_H
#define LOOPY_TOOLS_RUN_REPORT_H

#include "Bind.h"

namespace mlir::loopy::runtime {

/// The type, the shape and some of the elements.
std::string summarize(const std::string &name, const Array &array);

/// Operations and bytes in a second, by the median time, where they can be
/// counted.
struct Rates {
  std::optional<double> flops, bytes;
};
Rates getRates(const Signature &signature, const Values &values,
               std::vector<double> seconds);

std::string describeTimes(const Signature &signature, const Values &values,
                          std::vector<double> seconds);

} // namespace mlir::loopy::runtime

#endif
