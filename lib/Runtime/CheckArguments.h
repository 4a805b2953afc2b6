// Checks the arguments of a call against the kernel's signature.

#ifndef LOOPY_LIB_RUNTIME_CHECKARGUMENTS_H
#define LOOPY_LIB_RUNTIME_CHECKARGUMENTS_H

#include "PerArgument.h"

#include "LoopyDialect/Runtime/Signature.h"

namespace mlir::loopy::runtime {

/// Checks sizes, extents and assumptions, and that no two elements of a written
/// array share memory. The part of each array that the call may touch then lies
/// from its byte in `starts` up to its `bytes`.
Status checkArguments(const Signature &signature,
                      PerArgument<loopy_argument> &arguments, bool onHost,
                      PerArgument<size_t> &starts);

/// Checks that no such part that is written overlaps another. If `areHandles`,
/// arrays with different `data` lie apart.
Status checkOverlap(const Signature &signature,
                    const PerArgument<loopy_argument> &arguments,
                    const PerArgument<size_t> &starts, bool areHandles);

/// Sets the `constantBytes` of the arrays.
void findConstantSizes(Signature &signature);

} // namespace mlir::loopy::runtime

#endif
