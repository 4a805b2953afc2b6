// Transformations of calls.

#ifndef LOOPYDIALECT_TRANSFORMS_CALLPASSES_H
#define LOOPYDIALECT_TRANSFORMS_CALLPASSES_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Transforms/CallPasses.h.inc"

/// Inlines every call in `kernel`, also those that inlining brings in. The
/// functions stay as they are. A failure may leave the kernel half changed.
LogicalResult inlineAllCalls(KernelOp kernel);

/// Inlines the calls of one function in `kernel`. A failure changes nothing.
LogicalResult inlineCallableKernel(KernelOp kernel,
                                   const InlineCallableKernelOptions &options);

} // namespace mlir::loopy

#endif
