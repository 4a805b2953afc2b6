// The transformations that tune a schedule for GPUs.

#ifndef LOOPYDIALECT_TRANSFORMS_GPUPASSES_H
#define LOOPYDIALECT_TRANSFORMS_GPUPASSES_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Transforms/GpuPasses.h.inc"

/// Fills local temporaries one iteration ahead of their uses, or reports an
/// error and leaves the kernel as it was.
LogicalResult pipelinePrefetch(KernelOp kernel,
                               const PipelinePrefetchOptions &options);

/// The attribute of a kernel, and then of its `gpu.func`s, that holds the
/// count.
constexpr StringLiteral residentGroupsMark = "loopy.resident_groups";
constexpr int64_t maxResidentGroups = 32;

/// Says how many groups should run at once on one multiprocessor.
LogicalResult setResidentGroups(KernelOp kernel,
                                const SetResidentGroupsOptions &options);

/// Puts the sums of products in a launch on the matrix units.
LogicalResult useMatrixUnits(KernelOp kernel,
                             const UseMatrixUnitsOptions &options);

} // namespace mlir::loopy

#endif
