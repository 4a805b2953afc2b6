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
LogicalResult chunkIname(KernelOp kernel, const ChunkInameOptions &options);
LogicalResult joinInames(KernelOp kernel, const JoinInamesOptions &options);
LogicalResult mapDomain(KernelOp kernel, const MapDomainOptions &options);
LogicalResult duplicateInames(KernelOp kernel,
                              const DuplicateInamesOptions &options);
LogicalResult renameIname(KernelOp kernel, const RenameInameOptions &options);
LogicalResult renameInames(KernelOp kernel, const RenameInamesOptions &options);
LogicalResult removeUnusedInames(KernelOp kernel,
                                 const RemoveUnusedInamesOptions &options);
LogicalResult privatizeTemporariesWithInames(
    KernelOp kernel, const PrivatizeTemporariesWithInamesOptions &options);
LogicalResult unprivatizeTemporariesWithInames(
    KernelOp kernel, const UnprivatizeTemporariesWithInamesOptions &options);
LogicalResult blockLoops(KernelOp kernel, const BlockLoopsOptions &options);
LogicalResult fixParameters(KernelOp kernel,
                            const FixParametersOptions &options);
LogicalResult assume(KernelOp kernel, const AssumeOptions &options);
LogicalResult toBatched(KernelOp kernel, const ToBatchedOptions &options);

#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Transforms/LoopPasses.h.inc"

/// Copies instructions for some ranges of the scalar arguments.
LogicalResult addVersions(KernelOp kernel, const AddVersionsOptions &options);

} // namespace mlir::loopy

#endif
