// Replaces inames by a one-to-one image of them.

#ifndef LOOPY_LIB_TRANSFORMS_LOOPS_MAPINAMES_H
#define LOOPY_LIB_TRANSFORMS_LOOPS_MAPINAMES_H

#include "Within.h"

namespace mlir::loopy {

/// Pairs the values of the old inames with those of the new, one to one.
using Relation = function_ref<FailureOr<isl::Set>(KernelSets &, ValueRange to)>;

/// Replaces `from` by new inames called `names`, which nest in that order. The
/// last of them gets `tag`.
FailureOr<SmallVector<Value>> mapLoops(Transaction &edit, StringRef pass,
                                       ValueRange from,
                                       ArrayRef<std::string> names, Tag tag,
                                       const Twine &action, Relation relate);

} // namespace mlir::loopy

#endif
