// Checks the arguments of a call against the kernel's signature.

#ifndef LOOPY_LIB_RUNTIME_CHECKARGUMENTS_H
#define LOOPY_LIB_RUNTIME_CHECKARGUMENTS_H

#include "PerArgument.h"

#include "LoopyDialect/Runtime/Signature.h"

namespace mlir::loopy::runtime {

/// Checks sizes, extents and assumptions, and sets the `bytes` of each array to
/// the part of it that the kernel may touch. If `onHost`, the arrays are
/// addresses, and none that is written may overlap another.
Status checkArguments(const Signature &signature,
                      PerArgument<loopy_argument> &arguments, bool onHost);

/// Sets the `constantBytes` of the arrays.
void findConstantSizes(Signature &signature);

} // namespace mlir::loopy::runtime

#endif
