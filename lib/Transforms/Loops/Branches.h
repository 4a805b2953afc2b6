// Compares the predicates of instructions as formulas over unknown tests.

#ifndef LOOPY_LIB_TRANSFORMS_LOOPS_BRANCHES_H
#define LOOPY_LIB_TRANSFORMS_LOOPS_BRANCHES_H

#include "LoopyDialect/Transforms/Legality.h"

namespace mlir::loopy {

/// Whether one of `writers`, which precede `read`, has run whenever that
/// happens, as far as predicates tell: the branches of an `if` together do.
bool someWriterRuns(Dependences &flow, ArrayRef<InstructionOp> writers,
                    const Access &read);

} // namespace mlir::loopy

#endif
