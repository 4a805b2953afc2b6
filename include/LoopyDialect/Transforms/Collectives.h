// The transformations that make sequential updates parallel. Each is a step of
// its transaction, and does what the pass of its name does. An empty `within`
// stands for all instructions.

#ifndef LOOPYDIALECT_TRANSFORMS_COLLECTIVES_H
#define LOOPYDIALECT_TRANSFORMS_COLLECTIVES_H

#include "LoopyDialect/Transforms/Transaction.h"

namespace mlir::loopy {

/// Gives the instructions that hold the new scans, and fails if there are none.
/// A null `iname` stands for any.
FailureOr<SmallVector<InstructionOp>>
convertToScan(Transaction &edit, Value iname = {},
              ArrayRef<InstructionOp> within = {});

LogicalResult useSinglePassScans(Transaction &edit);

struct AtomicCopy {
  VariableOp temporary;
  InstructionOp clear, combine;
};

/// No `inames` stand for the group inames of the updates.
FailureOr<AtomicCopy> privatizeAtomics(Transaction &edit, VariableOp array,
                                       ValueRange inames = {},
                                       ArrayRef<InstructionOp> within = {},
                                       StringRef temporaryName = "");

} // namespace mlir::loopy

#endif
