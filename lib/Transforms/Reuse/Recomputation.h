// Decides whether a stored value can be computed again where it is read.

#ifndef LOOPY_TRANSFORMS_REUSE_RECOMPUTATION_H
#define LOOPY_TRANSFORMS_REUSE_RECOMPUTATION_H

#include "Sites.h"

namespace mlir::loopy {

/// For each of `sites`, which are loads of `variable`, the assignment that it
/// reads. Each holds one store whose subscripts are distinct inames. It fails
/// if evaluating the assignment at the site, where the `extra` inames must have
/// a value, may give something else. It adds the dependencies that this needs.
FailureOr<SmallVector<InstructionOp>>
planRecomputation(VariableOp variable, ArrayRef<Site> sites, ValueRange extra);

} // namespace mlir::loopy

#endif
