// The steps of preparing and linearizing a kernel.

#ifndef LOOPY_LIB_FINALIZE_STAGES_H
#define LOOPY_LIB_FINALIZE_STAGES_H

#include "LoopyDialect/Analysis/Checks.h"

namespace mlir::loopy {

/// Gives each temporary without one the address space that its writers imply.
LogicalResult inferAddressSpaces(KernelOp kernel);

/// Makes instructions depend on the writer of what bounds their loops, and lets
/// all work-items of a group compute a bound that is the same for them.
void settleDataBounds(KernelOp kernel);

/// Gives each lane of an `ilp` or `vec` iname its own private temporaries, or
/// where a value flows between its iterations, tags the iname `unr`.
LogicalResult privatizeLanes(KernelOp kernel);

/// Adds the loops and launches, without local barriers.
FailureOr<ScheduleOp> buildLoopTree(KernelSets &sets, LoopNesting &nesting);

/// Adds the local barriers that a launch lacks. With a `checker`, it is an
/// error if one is needed where work-items take different paths.
LogicalResult insertBarriers(LaunchOp launch, const Grid &grid,
                             Execution &execution, KernelChecker *checker);

/// Makes the temporaries of `reads` start as zeros in a linearized kernel: a
/// global one in a first launch, and any other in each launch that reads it so.
LogicalResult zeroTemporaries(KernelOp kernel, ArrayRef<const Access *> reads);

} // namespace mlir::loopy

#endif
