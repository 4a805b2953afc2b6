// The transformations of loops. LoopPasses.td describes each and its options.

#ifndef LOOPYDIALECT_TRANSFORMS_LOOPPASSES_H
#define LOOPYDIALECT_TRANSFORMS_LOOPPASSES_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

#define GEN_PASS_DECL
#include "LoopyDialect/Transforms/LoopPasses.h.inc"

/// Each does what the pass of its name does to one kernel, or reports an error
/// and leaves the kernel as it was.
LogicalResult splitIname(KernelOp kernel, const SplitInameOptions &options);
LogicalResult tagInames(KernelOp kernel, const TagInamesOptions &options);
LogicalResult untagInames(KernelOp kernel, const UntagInamesOptions &options);
LogicalResult prioritizeLoops(KernelOp kernel,
                              const PrioritizeLoopsOptions &options);

#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Transforms/LoopPasses.h.inc"

} // namespace mlir::loopy

#endif
