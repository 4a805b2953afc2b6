// Proves that the iterations of a lowered loop do not depend on each other.

#ifndef LOOPY_LIB_CONVERSION_VECTORLANES_INDEPENDENCE_H
#define LOOPY_LIB_CONVERSION_VECTORLANES_INDEPENDENCE_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::loopy {

/// If no iteration of `loop` touches what another one writes, but for arrays on
/// the stack of which each iteration may have its own: those arrays. Arguments
/// must be marked `llvm.noalias`.
std::optional<DenseSet<Value>> proveIndependent(scf::ForOp loop);

} // namespace mlir::loopy

#endif
