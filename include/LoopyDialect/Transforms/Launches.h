// The transformations of launches. Each is a step of its transaction, and does
// what the pass of its name does.

#ifndef LOOPYDIALECT_TRANSFORMS_LAUNCHES_H
#define LOOPYDIALECT_TRANSFORMS_LAUNCHES_H

#include "LoopyDialect/Transforms/Transaction.h"

namespace mlir::loopy {

/// Gives the new global temporaries.
FailureOr<SmallVector<VariableOp>> saveAndReloadTemporaries(Transaction &edit);
LogicalResult setResidentGroups(Transaction &edit, int64_t count);

} // namespace mlir::loopy

#endif
