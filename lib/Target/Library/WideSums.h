// Copies of kernels whose running totals do not stall, for `loopy-run --check`.

#ifndef LOOPY_LIB_TARGET_LIBRARY_WIDESUMS_H
#define LOOPY_LIB_TARGET_LIBRARY_WIDESUMS_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

/// Adds a copy of each kernel that increments a variable of a narrower float,
/// as in `y = y + x[j]`, in which that variable is `float64`. Its name ends
/// with `runtime::wideSuffix`.
void addKernelsWithWideSums(ModuleOp module);

} // namespace mlir::loopy

#endif
