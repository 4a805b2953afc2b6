// The transformations of arrays and of the signature. Each is a step of its
// transaction, and does what the pass of its name does.

#ifndef LOOPYDIALECT_TRANSFORMS_ARRAYS_H
#define LOOPYDIALECT_TRANSFORMS_ARRAYS_H

#include "LoopyDialect/Transforms/Transaction.h"

namespace mlir::loopy {

/// `tags` are those of `--tag-array-axes`.
LogicalResult tagArrayAxes(Transaction &edit, ArrayRef<VariableOp> arrays,
                           ArrayRef<std::string> tags);
LogicalResult splitArrayAxis(Transaction &edit, ArrayRef<VariableOp> arrays,
                             int64_t axis, int64_t count,
                             bool isOuterFirst = true);
LogicalResult addPadding(Transaction &edit, VariableOp array, int64_t axis,
                         int64_t alignBytes);
LogicalResult setArrayAxisNames(Transaction &edit, ArrayRef<VariableOp> arrays,
                                ArrayRef<std::string> names);
FailureOr<VariableOp> concatenateArrays(Transaction &edit,
                                        ArrayRef<VariableOp> arrays,
                                        int64_t axis = 0, StringRef name = "");
LogicalResult aliasTemporaries(Transaction &edit,
                               ArrayRef<VariableOp> temporaries,
                               StringRef storage = "temp_storage",
                               bool takeTurns = true);
LogicalResult setTemporaryAddressSpace(Transaction &edit,
                                       ArrayRef<VariableOp> temporaries,
                                       AddressSpace space);
LogicalResult renameArgument(Transaction &edit, VariableOp argument,
                             StringRef name);
/// Makes one argument of two, which callers must then pass as one.
LogicalResult mergeArguments(Transaction &edit, VariableOp kept,
                             VariableOp other);
LogicalResult setArgumentOrder(Transaction &edit,
                               ArrayRef<VariableOp> arguments);
LogicalResult removeUnusedArguments(Transaction &edit);

} // namespace mlir::loopy

#endif
