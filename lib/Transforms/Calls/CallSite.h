// One call, while it is replaced by the instructions of its function.

#ifndef LOOPY_LIB_TRANSFORMS_CALLS_CALLSITE_H
#define LOOPY_LIB_TRANSFORMS_CALLS_CALLSITE_H

#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Transforms/Additions.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::loopy {

/// Two array arguments of a call that may share elements, one being written.
struct Overlap {
  /// The instruction that was the call.
  InstructionOp instruction;
  KernelOp function;
  struct Side {
    VariableOp formal;
    /// What the function's accesses to `formal` have become.
    SmallVector<Operation *> accesses;
  } written, other;
};

/// Replaces `call` by a copy of `function`'s body, and adds to `overlaps` what
/// `checkOverlaps` has to judge.
LogicalResult inlineCall(Additions &additions, CallOp call, KernelOp function,
                         SmallVectorImpl<Overlap> &overlaps);

/// The pairs of arguments, by position, that may overlap; a written one first.
SmallVector<std::pair<unsigned, unsigned>>
findOverlaps(KernelSets &sets, CallOp call, ArrayRef<VariableOp> formals);

/// Refuses overlaps that the function can observe. It comes after the calls are
/// inlined, since it needs their instructions and loops.
LogicalResult checkOverlaps(KernelOp kernel, ArrayRef<Overlap> overlaps);

} // namespace mlir::loopy

#endif
