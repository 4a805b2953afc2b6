// Bounds of an iname that hold throughout a kernel, for sizing arrays.

#ifndef LOOPYDIALECT_ANALYSIS_INAMERANGES_H
#define LOOPYDIALECT_ANALYSIS_INAMERANGES_H

#include "LoopyDialect/Analysis/KernelSets.h"

namespace mlir::loopy {

/// A lower or an upper bound of `function` on `points`, as an expression in the
/// scalar arguments of `layout`. Null if none is found.
AffineExpr boundOver(KernelSets &sets, const isl::PwAff &function,
                     const isl::Set &points, bool isUpper, Layout &layout);

/// The least value of `iname` in `points`, as a function of all else there.
isl::PwAff leastValue(KernelSets &sets, const isl::Set &points, Value iname);

/// The most values that `iname` spans while the rest of `points` is fixed.
/// Nothing if no constant bounds that.
std::optional<int64_t> constantSpan(KernelSets &sets, const isl::Set &points,
                                    Value iname);

/// `set` with each of `from` replaced by its counterpart in `to`.
isl::Set substitute(KernelSets &sets, const isl::Set &set, ValueRange from,
                    ValueRange to);

/// What one assumption states.
isl::Set assumedSet(KernelSets &sets, AssumeOp fact);

} // namespace mlir::loopy

#endif
