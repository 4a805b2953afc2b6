// What the transformations with a `within` option, or with two halves, share.

#ifndef LOOPY_LIB_TRANSFORMS_LOOPS_WITHIN_H
#define LOOPY_LIB_TRANSFORMS_LOOPS_WITHIN_H

#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

/// The instructions that run over some of `inames`.
struct LoopUsers {
  SmallVector<InstructionOp> matched, others;
};

/// Divides them by `within`, which must be empty or hold one.
FailureOr<LoopUsers> findLoopUsers(KernelOp kernel, ValueRange inames,
                                   ArrayRef<InstructionOp> within);

/// Calls `steps`, which replace inames everywhere, with `inames`. If `within`
/// leaves instructions out, they get copies that only the chosen ones use.
LogicalResult editLoopsWithin(Transaction &edit, StringRef pass,
                              ValueRange inames, ArrayRef<InstructionOp> within,
                              const Twine &action,
                              function_ref<LogicalResult(ValueRange)> steps);

/// Renames an iname, also in the text of the domains.
void renameInPlace(KernelSets &sets, Value iname, StringRef name);

/// Reserves `wanted`, or a free name like `fallback` if that is empty.
FailureOr<std::string> chooseName(KernelNames &names, StringRef wanted,
                                  const Twine &fallback);

} // namespace mlir::loopy

#endif
