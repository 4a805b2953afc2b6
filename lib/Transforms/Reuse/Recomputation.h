// Finds the assignments that can be computed again where their values are read.

#ifndef LOOPY_TRANSFORMS_REUSE_RECOMPUTATION_H
#define LOOPY_TRANSFORMS_REUSE_RECOMPUTATION_H

#include "Sites.h"

namespace mlir::loopy {

/// For each of `sites`, which are loads of `variable`, the assignment that it
/// reads. Each holds one store whose subscripts are distinct inames. The
/// `extra` inames must have a value at the sites. It adds the dependencies that
/// keep the operands until then, and tells `changes` what there is to prove.
FailureOr<SmallVector<InstructionOp>> planRecomputation(VariableOp variable,
                                                        ArrayRef<Site> sites,
                                                        ValueRange extra,
                                                        Changes &changes);

} // namespace mlir::loopy

#endif
