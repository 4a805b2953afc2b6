// What the transformations with a `within` option, or with two halves, share.

#ifndef LOOPY_LIB_TRANSFORMS_LOOPS_WITHIN_H
#define LOOPY_LIB_TRANSFORMS_LOOPS_WITHIN_H

#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Legality.h"

namespace mlir::loopy {

/// The instructions that run over some of `inames`.
struct LoopUsers {
  SmallVector<InstructionOp> matched, others;
};

/// Divides them by the query `within`, which must be empty or match one.
FailureOr<LoopUsers> findLoopUsers(KernelOp kernel, ValueRange inames,
                                   StringRef within);

/// Writes the present nesting into the `within` lists of `users`, so that it
/// survives when loops lose statements or priorities.
void pinNesting(KernelSets &sets, const LoopUsers &users);

using LoopEdit = function_ref<LogicalResult(KernelSets &, ValueRange inames)>;

/// Calls `edit`, which replaces inames everywhere, with `inames`. If `within`
/// leaves instructions out, it gets copies that only the matched ones use.
LogicalResult editLoopsWithin(KernelOp kernel, ValueRange inames,
                              StringRef within, const Twine &action,
                              LoopEdit edit);

/// Renames an iname, also in the text of the domains.
void renameInPlace(KernelSets &sets, Value iname, StringRef name);

/// Reserves `wanted`, or a free name like `fallback` if that is empty.
FailureOr<std::string> chooseName(KernelNames &names, StringRef wanted,
                                  const Twine &fallback);

/// Refuses a size below 1, or one that could overflow a loop counter.
LogicalResult checkSize(KernelOp kernel, StringRef option, int64_t size);

} // namespace mlir::loopy

#endif
