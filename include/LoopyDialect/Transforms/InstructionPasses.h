// The transformations of instructions. InstructionPasses.td describes each.

#ifndef LOOPYDIALECT_TRANSFORMS_INSTRUCTIONPASSES_H
#define LOOPYDIALECT_TRANSFORMS_INSTRUCTIONPASSES_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

#define GEN_PASS_DECL
#include "LoopyDialect/Transforms/InstructionPasses.h.inc"

/// Each does what the pass of its name does to one kernel, or reports an error
/// and leaves the kernel as it was.
LogicalResult tagInstructions(KernelOp kernel,
                              const TagInstructionsOptions &options);
LogicalResult
setInstructionPriority(KernelOp kernel,
                       const SetInstructionPriorityOptions &options);
LogicalResult addDependency(KernelOp kernel,
                            const AddDependencyOptions &options);
LogicalResult addNosync(KernelOp kernel, const AddNosyncOptions &options);
LogicalResult addBarrier(KernelOp kernel, const AddBarrierOptions &options);
LogicalResult removeInstructions(KernelOp kernel,
                                 const RemoveInstructionsOptions &options);
LogicalResult addInamesToInsn(KernelOp kernel,
                              const AddInamesToInsnOptions &options);
LogicalResult removeInamesFromInsn(KernelOp kernel,
                                   const RemoveInamesFromInsnOptions &options);
LogicalResult
addInamesForUnusedHwAxes(KernelOp kernel,
                         const AddInamesForUnusedHwAxesOptions &options);

#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Transforms/InstructionPasses.h.inc"

/// Lets instructions leave hardware axes unused.
LogicalResult markPartial(KernelOp kernel, const MarkPartialOptions &options);

/// Lets a loop of scattered stores run in parallel.
LogicalResult claimStores(KernelOp kernel, const ClaimStoresOptions &options);

} // namespace mlir::loopy

#endif
