// Hides facts from LLVM that would cost it far more than they are worth.

#ifndef LOOPY_LIB_CONVERSION_LLVMCOMMON_OPAQUEVALUES_H
#define LOOPY_LIB_CONVERSION_LLVMCOMMON_OPAQUEVALUES_H

#include "mlir/IR/Operation.h"

namespace mlir::loopy {

/// LLVM's analysis of counters can take exponential time in the depth of a
/// nest. So the outer loops of a very deep one hide their counters and ends.
void hideOuterCounters(Operation *module);

/// For each comparison of a value, LLVM looks at all branches on that value. So
/// where there are very many, each run of them gets its own copy.
void splitComparedValues(Operation *module);

} // namespace mlir::loopy

#endif
