// Searches for the fastest block sizes.

#ifndef LOOPY_TOOLS_RUN_TUNE_H
#define LOOPY_TOOLS_RUN_TUNE_H

#include "Kernel.h"
#include "Options.h"

namespace mlir::loopy::runtime {

/// Times `kernel` with several values for each block size that `given` lacks,
/// prints the best, and adds them to `given`.
Status tune(const Kernel &kernel, const Options &options, NamedArrays &given);

} // namespace mlir::loopy::runtime

#endif
