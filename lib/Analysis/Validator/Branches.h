// Compares the predicates of instructions as formulas over unknown tests.

#ifndef LOOPY_LIB_ANALYSIS_VALIDATOR_BRANCHES_H
#define LOOPY_LIB_ANALYSIS_VALIDATOR_BRANCHES_H

#include "LoopyDialect/Analysis/Execution.h"

namespace mlir::loopy {

/// Whether a variable, or all that an expression reads, stays the same from
/// before the first of `writers` until `reader` runs.
bool isSteady(Execution &execution, VariableOp variable,
              ArrayRef<InstructionOp> writers, InstructionOp reader);
bool isSteady(Execution &execution, Value expression,
              ArrayRef<InstructionOp> writers, InstructionOp reader);

/// Whether one of `writers`, which precede `read`, has run whenever that
/// happens, as far as predicates tell: the branches of an `if` together do.
bool someWriterRuns(Execution &execution, ArrayRef<InstructionOp> writers,
                    const Access &read);

} // namespace mlir::loopy

#endif
