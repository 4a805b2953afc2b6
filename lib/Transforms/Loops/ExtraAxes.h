// Gives a variable an axis for an iname.

#ifndef LOOPY_LIB_TRANSFORMS_LOOPS_EXTRAAXES_H
#define LOOPY_LIB_TRANSFORMS_LOOPS_EXTRAAXES_H

#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

/// The subscripts of a load, a store or a subarray.
MutableOperandRange subscriptsOf(Operation *access);

/// Why the number of axes of `variable` cannot change; empty if it can.
StringRef whyAxesAreFixed(VariableOp variable);
LogicalResult checkAxesCanChange(VariableOp variable, StringRef verb);

/// Gives `variable` its new `layout`, which has a further axis at `position`,
/// and subscripts that with `iname - first`.
void addAxis(VariableOp variable, const Layout &layout, unsigned position,
             Value iname, AffineExpr first = {});

} // namespace mlir::loopy

#endif
