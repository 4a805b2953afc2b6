// Transformations that make sequential updates parallel.

#ifndef LOOPYDIALECT_TRANSFORMS_COLLECTIVEPASSES_H
#define LOOPYDIALECT_TRANSFORMS_COLLECTIVEPASSES_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Transforms/CollectivePasses.h.inc"

/// Turns running totals and triangular reductions into scans.
LogicalResult convertToScan(KernelOp kernel,
                            const ConvertToScanOptions &options);

/// Gives an atomic array a copy for each group or work-item.
LogicalResult privatizeAtomics(KernelOp kernel,
                               const PrivatizeAtomicsOptions &options);

} // namespace mlir::loopy

#endif
