// Transformations of reductions.

#ifndef LOOPYDIALECT_TRANSFORMS_REDUCTIONPASSES_H
#define LOOPYDIALECT_TRANSFORMS_REDUCTIONPASSES_H

#include "LoopyDialect/Transforms/Prepare.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Transforms/ReductionPasses.h.inc"

/// Turns every reduction into an accumulator and the instructions that clear,
/// update and read it. A failure may leave the kernel half changed.
LogicalResult realizeReductions(KernelOp kernel, Races races = Races::Refuse);

/// The same for the chosen reductions. A failure changes nothing.
LogicalResult realizeReduction(KernelOp kernel,
                               const RealizeReductionOptions &options);

/// Gives some inames of a reduction an inner reduction of their own.
LogicalResult splitReductionInward(KernelOp kernel,
                                   const SplitReductionInwardOptions &options);

/// Gives some inames of a reduction an outer reduction of their own.
LogicalResult
splitReductionOutward(KernelOp kernel,
                      const SplitReductionOutwardOptions &options);

/// Keeps the terms of reductions in global temporaries.
LogicalResult stageReduction(KernelOp kernel,
                             const StageReductionOptions &options);

/// Moves factors out of the sums that they do not vary in.
LogicalResult factorReductions(KernelOp kernel,
                               const FactorReductionsOptions &options);

/// Turns updates in loops into reductions.
LogicalResult updateToReduction(KernelOp kernel,
                                const UpdateToReductionOptions &options);

} // namespace mlir::loopy

#endif
