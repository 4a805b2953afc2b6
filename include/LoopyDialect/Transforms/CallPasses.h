// Transformations of calls.

#ifndef LOOPYDIALECT_TRANSFORMS_CALLPASSES_H
#define LOOPYDIALECT_TRANSFORMS_CALLPASSES_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "LoopyDialect/Transforms/Calls.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Transforms/CallPasses.h.inc"

/// Inlines the calls of one function in `kernel`. A failure changes nothing.
LogicalResult inlineCallableKernel(KernelOp kernel,
                                   const InlineCallableKernelOptions &options);

} // namespace mlir::loopy

#endif
