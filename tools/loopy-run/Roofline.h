// Draws the rates of a kernel under the limits of its device.

#ifndef LOOPY_TOOLS_RUN_ROOFLINE_H
#define LOOPY_TOOLS_RUN_ROOFLINE_H

#include "Kernel.h"
#include "Options.h"
#include "Report.h"

namespace mlir::loopy::runtime {

/// Measures the limits with two kernels of its own, and writes
/// `options.roofline`.
Status drawRoofline(const Options &options, const Kernel &kernel,
                    const Rates &rates);

} // namespace mlir::loopy::runtime

#endif
