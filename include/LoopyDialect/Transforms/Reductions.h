// The transformations of reductions. Each is a step of its transaction, and
// does what the pass of its name does. An empty `within` stands for all
// instructions.

#ifndef LOOPYDIALECT_TRANSFORMS_REDUCTIONS_H
#define LOOPYDIALECT_TRANSFORMS_REDUCTIONS_H

#include "LoopyDialect/Transforms/Transaction.h"

namespace mlir::loopy {

/// Gives the new instructions.
FailureOr<SmallVector<InstructionOp>>
realizeReduction(Transaction &edit, ArrayRef<InstructionOp> within = {});
LogicalResult splitReductionInward(Transaction &edit, ValueRange inames,
                                   ArrayRef<InstructionOp> within = {});
LogicalResult splitReductionOutward(Transaction &edit, ValueRange inames,
                                    ArrayRef<InstructionOp> within = {});

/// Gives the instructions that store the terms.
FailureOr<SmallVector<InstructionOp>>
stageReduction(Transaction &edit, Value iname, ValueRange storageAxes = {});

LogicalResult factorReductions(Transaction &edit,
                               ArrayRef<InstructionOp> within = {});

LogicalResult updateToReduction(Transaction &edit, InstructionOp instruction,
                                ValueRange inames);

} // namespace mlir::loopy

#endif
