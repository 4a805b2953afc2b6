// Rewrites that every language needs before a module is written.

#ifndef LOOPY_TARGET_SOURCE_PREPARE_H
#define LOOPY_TARGET_SOURCE_PREPARE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::loopy::source {

/// Gives the device functions names that are legal and unique in the file.
void legalizeKernelNames(ModuleOp module);

/// Does the same for the host functions, after `legalizeKernelNames`.
void legalizeHostNames(ModuleOp module);

/// Passes what is known of the host's values to the kernels' arguments: their
/// names, and whether they are unsigned.
void describeKernelArguments(ModuleOp module);

/// Reports a function whose shape or types are not those of the lowered form.
LogicalResult checkFunction(FunctionOpInterface function);

/// Erases operations without effect, and gives private variables the smallest
/// scope that holds their uses: a work-item, or from a scalar's first
/// assignment.
void tidyFunction(Operation *function);

} // namespace mlir::loopy::source

#endif // LOOPY_TARGET_SOURCE_PREPARE_H
