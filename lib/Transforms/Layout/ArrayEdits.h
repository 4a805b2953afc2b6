// What the transformations of layouts and signatures share.

#ifndef LOOPY_LIB_TRANSFORMS_LAYOUT_ARRAYEDITS_H
#define LOOPY_LIB_TRANSFORMS_LAYOUT_ARRAYEDITS_H

#include "LoopyDialect/Transforms/Arrays.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "LoopyDialect/Transforms/Variables.h"

namespace mlir::loopy {

LogicalResult checkTemporaries(ArrayRef<VariableOp> variables);

/// Where an error about what a pass asks of `variable` is reported.
InFlightDiagnostic optionError(VariableOp variable);

LogicalResult checkAxis(VariableOp array, int64_t axis);

/// Refuses an array whose elements are also reached under another name.
LogicalResult checkMayMove(VariableOp array);

/// Refuses to change the shape of an argument that calls pass.
LogicalResult checkMayReshape(VariableOp array);

/// Refuses a layout for `array` that is too large to address.
LogicalResult checkSize(VariableOp array, const Layout &layout);

/// Lets `edit` change the subscripts of each access to `array`. It gets a
/// builder just before the access.
void editSubscripts(
    VariableOp array,
    function_ref<void(OpBuilder &, Operation *, SmallVector<Value> &)> edit);

/// Makes room in the axes slower than `axis`, whose stride times extent has
/// grown from `oldSpan`. The layout must have strides.
void widenSlowerAxes(Layout &layout, unsigned axis, AffineExpr oldSpan);

/// The calls and invocations of `kernel`.
SmallVector<Operation *> findCallers(KernelOp kernel);

/// Makes `arguments` the signature, here and in all calls. Other arguments must
/// be unused, and are erased.
void setSignature(Transaction &edit, ArrayRef<VariableOp> arguments);

} // namespace mlir::loopy

#endif
