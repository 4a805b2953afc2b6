// The transformations of calls.

#ifndef LOOPYDIALECT_TRANSFORMS_CALLS_H
#define LOOPYDIALECT_TRANSFORMS_CALLS_H

#include "LoopyDialect/Transforms/Transaction.h"

namespace mlir::loopy {

/// Inlines every call in `kernel`, also those that inlining brings in. The
/// functions stay as they are. A failure may leave the kernel half changed.
LogicalResult inlineAllCalls(KernelOp kernel);

/// Inlines the calls of `function`, and gives the new instructions.
FailureOr<SmallVector<InstructionOp>> inlineCallableKernel(Transaction &edit,
                                                           KernelOp function);

} // namespace mlir::loopy

#endif
