// Chooses the width of arithmetic on inames and sizes outside subscripts.

#ifndef LOOPY_LIB_CODEGEN_INTEGERWIDTHS_H
#define LOOPY_LIB_CODEGEN_INTEGERWIDTHS_H

#include "LoopyDialect/Analysis/KernelSets.h"

namespace mlir::loopy {

/// Divides, and converts to floats, in 32 bits where the operands are proved to
/// fit. Back ends take `index` arithmetic never to overflow, so what could
/// exceed 64 bits, as a hash does, becomes `i64` and wraps.
void chooseIntegerWidths(KernelSets &sets);

} // namespace mlir::loopy

#endif
