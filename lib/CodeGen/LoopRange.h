// The bounds of one loop, from the set of points that it must visit.

#ifndef LOOPY_LIB_CODEGEN_LOOPRANGE_H
#define LOOPY_LIB_CODEGEN_LOOPRANGE_H

#include "LoopyDialect/Analysis/KernelSets.h"

namespace mlir::loopy {

/// A range that holds all the points, and may hold more. Bounds are rational.
struct LoopRange {
  SmallVector<isl::PwAff> lower, upper;
  int64_t stride = 1;
  isl::PwAff phase;

  /// What holds of `iname` in the range, less `first` and `last` iterations.
  isl::Set facts(KernelSets &sets, Value iname, int64_t first = 0,
                 int64_t last = 0) const;
};

inline bool isUnrolled(InameOp iname) {
  return iname.hasTag(TagKind::Unroll) || iname.hasTag(TagKind::Ilp) ||
         iname.hasTag(TagKind::Vector);
}

/// A convex superset of `set` without existentials.
isl::Set relax(const isl::Set &set);

/// The range of `iname` in `points`, given `known`. It lacks lower or upper
/// bounds where the points do.
LoopRange findRange(KernelSets &sets, const isl::Set &points,
                    const isl::Set &known, Value iname);

/// The rational upper bound `limit` without its local inames, if they do not
/// change its floor where `known` holds. Work-items then share the trip count.
isl::PwAff withoutLocalInames(const isl::PwAff &limit, const isl::Set &known);

/// The rational `limit` for which the convex `set` is `iname <= limit`, or
/// null.
isl::PwAff findSoleUpperBound(KernelSets &sets, const isl::Set &set,
                              Value iname);

/// A first value and a constant count that cover `iname` in `points`.
std::optional<std::pair<isl::PwAff, int64_t>>
findUnrolledRange(KernelSets &sets, const isl::Set &points,
                  const LoopRange &range, Value iname);

} // namespace mlir::loopy

#endif
