// What the transformations that order instructions share.

#ifndef LOOPY_LIB_TRANSFORMS_INSTRUCTIONS_ORDERING_H
#define LOOPY_LIB_TRANSFORMS_INSTRUCTIONS_ORDERING_H

#include "LoopyDialect/Transforms/Instructions.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

/// Refuses to make `later` wait for `earlier` if that closes a cycle.
LogicalResult refuseCycle(KernelOp kernel, Instructions earlier,
                          Instructions later);

/// Appends those of `handles` that `list` lacks.
void appendNew(MutableOperandRange list, ArrayRef<Value> handles);

} // namespace mlir::loopy

#endif
