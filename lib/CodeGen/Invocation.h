// Lowers `loopy.invoke`.

#ifndef LOOPY_LIB_CODEGEN_INVOCATION_H
#define LOOPY_LIB_CODEGEN_INVOCATION_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

/// Puts a call of the lowered `kernel` before `use`. Sizes and assumptions are
/// checked now where possible, and else when it runs. An array that is not in
/// the kernel's layout is copied, unless it is `onDevice`.
LogicalResult buildCall(InvokeOp use, KernelOp kernel, bool onDevice);

} // namespace mlir::loopy

#endif
