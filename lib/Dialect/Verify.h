// What the verifiers share.

#ifndef LOOPY_LIB_DIALECT_VERIFY_H
#define LOOPY_LIB_DIALECT_VERIFY_H

#include "mlir/IR/Operation.h"

namespace mlir::loopy {

/// A kernel is a graph, so an op can be verified before the ops that it names.
/// This checks enough of `op` that its accessors are safe to call.
LogicalResult verifyForm(Operation *op);

/// `verifyForm` for whatever defines `value`.
LogicalResult verifyDefinition(Value value);

/// Checks that `inames` are results of `loopy.iname`, and all different.
LogicalResult verifyInameList(Operation *op, ValueRange inames);

} // namespace mlir::loopy

#endif
