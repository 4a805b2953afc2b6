// Edits of variables that several transformations share.

#ifndef LOOPYDIALECT_TRANSFORMS_VARIABLES_H
#define LOOPYDIALECT_TRANSFORMS_VARIABLES_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

/// Gives the linear accesses to `array` one subscript for each axis, so that
/// they no longer depend on its layout.
void removeLinearAccesses(VariableOp array);

/// `layout` with a list of parameters that starts with `parameters` and has no
/// repeats, so that its expressions compare with those of other layouts.
Layout withParameters(const Layout &layout, ArrayRef<Value> parameters);

/// What keeps two variables from being one: "type", "shape", "layout" or
/// "address space". Empty if nothing does.
StringRef findDifference(VariableOp a, VariableOp b);

/// Lets `kept` be read, written and updated in the ways that `other` is.
void mergeRoles(VariableOp kept, VariableOp other);

/// Replaces `other` by `kept`, which must not differ from it.
void mergeVariables(VariableOp kept, VariableOp other);

} // namespace mlir::loopy

#endif
