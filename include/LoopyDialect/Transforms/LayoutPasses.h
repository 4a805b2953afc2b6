// Transformations of how variables lie in memory, and of the signature.

#ifndef LOOPYDIALECT_TRANSFORMS_LAYOUTPASSES_H
#define LOOPYDIALECT_TRANSFORMS_LAYOUTPASSES_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Transforms/LayoutPasses.h.inc"

/// Sets the order or the strides of arrays' axes in memory.
LogicalResult tagArrayAxes(KernelOp kernel, const TagArrayAxesOptions &options);

/// Makes two axes of one.
LogicalResult splitArrayAxis(KernelOp kernel,
                             const SplitArrayAxisOptions &options);

/// Rounds the stride of an axis up to a multiple of some bytes.
LogicalResult addPadding(KernelOp kernel, const AddPaddingOptions &options);

/// Names the axes of arrays.
LogicalResult setArrayAxisNames(KernelOp kernel,
                                const SetArrayAxisNamesOptions &options);

/// Joins arrays along one axis.
LogicalResult concatenateArrays(KernelOp kernel,
                                const ConcatenateArraysOptions &options);

/// Lets temporaries take turns in one piece of memory.
LogicalResult aliasTemporaries(KernelOp kernel,
                               const AliasTemporariesOptions &options);

/// Makes temporaries private, local or global.
LogicalResult
setTemporaryAddressSpace(KernelOp kernel,
                         const SetTemporaryAddressSpaceOptions &options);

/// Renames an argument, or merges it into another.
LogicalResult renameArgument(KernelOp kernel,
                             const RenameArgumentOptions &options);

/// Reorders the signature, and the operands of the kernel's calls.
LogicalResult setArgumentOrder(KernelOp kernel,
                               const SetArgumentOrderOptions &options);

/// Drops the arguments that nothing uses, also from the kernel's calls.
LogicalResult
removeUnusedArguments(KernelOp kernel,
                      const RemoveUnusedArgumentsOptions &options = {});

} // namespace mlir::loopy

#endif
