// Makes the set attribute from an isl set.

#ifndef LOOPYDIALECT_DIALECT_SETS_H
#define LOOPYDIALECT_DIALECT_SETS_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "LoopyDialect/Polyhedral/Isl.h"

namespace mlir::loopy {

/// The canonical attribute for `set`, or null if that is null or too hard.
SetAttr toSetAttr(MLIRContext *context, const isl::Set &set);

} // namespace mlir::loopy

#endif
