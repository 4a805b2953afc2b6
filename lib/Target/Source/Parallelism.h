// What directives can say about loops, and rewrites that let them say more.

#ifndef LOOPY_TARGET_SOURCE_PARALLELISM_H
#define LOOPY_TARGET_SOURCE_PARALLELISM_H

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::loopy::source {

/// The operator of each private array or scalar that belongs in a reduction
/// clause.
using Accumulators = DenseMap<Value, StringRef>;

/// Returns the arrays from outside `op` that it accesses, in the order of their
/// first access, and whether it may write each.
llvm::MapVector<Value, bool> getAccessedArrays(Operation *op);

/// Where the atomic updates of an array in `launch` are all of one kind and
/// reach a few elements at affine subscripts, makes them plain updates of an
/// accumulator, which is added to the array after the launch.
void privatizeReductions(scf::ParallelOp launch, bool allowArrays,
                         Accumulators &accumulators);

/// Whether `loop` is innermost and its iterations can run in SIMD lanes.
bool isVectorizable(scf::ForOp loop, const Accumulators &accumulators);

/// Computes before `launch` each size of a heap array in it that is the same in
/// all iterations. Returns the heap arrays.
SmallVector<memref::AllocOp> hoistSizes(scf::ParallelOp launch);

/// Whether the size of `alloc` is computed before `launch`.
bool hasInvariantSize(memref::AllocOp alloc, scf::ParallelOp launch);

/// A device has next to no heap. So this runs the groups of a `launch` with
/// `allocs` on a bounded number of workers, each with its own part of arrays
/// that are allocated before the launch.
LogicalResult allocateForWorkers(scf::ParallelOp launch,
                                 ArrayRef<memref::AllocOp> allocs);

} // namespace mlir::loopy::source

#endif // LOOPY_TARGET_SOURCE_PARALLELISM_H
