// Lowers `loopy.invoke`.

#ifndef LOOPY_LIB_CODEGEN_INVOCATION_H
#define LOOPY_LIB_CODEGEN_INVOCATION_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

/// Replaces an invocation on tensors by one on memrefs, with new memory for the
/// results.
InvokeOp bufferizeInvocation(InvokeOp use, KernelOp kernel, bool onDevice);

/// Takes the invocations of kernels that run on a device. What only they use of
/// the host's allocations moves there, and other memory of the host is copied.
LogicalResult placeOnDevice(ArrayRef<InvokeOp> uses);

/// Puts a call of the lowered `kernel` before `use`. Sizes and assumptions are
/// checked now where possible, and else when it runs. An array that is not in
/// the kernel's layout is copied, unless it is `onDevice`.
LogicalResult buildCall(InvokeOp use, KernelOp kernel, bool onDevice);

} // namespace mlir::loopy

#endif
