// What the verifiers share.

#ifndef LOOPY_LIB_DIALECT_VERIFY_H
#define LOOPY_LIB_DIALECT_VERIFY_H

#include "mlir/IR/Operation.h"

namespace mlir::loopy {

/// Checks that `inames` are results of `loopy.iname`, and all different.
LogicalResult verifyInameList(Operation *op, ValueRange inames);

} // namespace mlir::loopy

#endif
