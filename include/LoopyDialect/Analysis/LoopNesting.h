// Which of two loops is outside, and so which of two instances runs first.

#ifndef LOOPYDIALECT_ANALYSIS_LOOPNESTING_H
#define LOOPYDIALECT_ANALYSIS_LOOPNESTING_H

#include "LoopyDialect/Analysis/Accesses.h"

namespace mlir::loopy {

/// A snapshot of what decides the nesting of a kernel's loops. It needs no
/// linearization, so it works halfway through a schedule.
class LoopNesting {
public:
  explicit LoopNesting(KernelSets &sets);

  /// Sorts inames that share a statement, outermost first: a loop with more
  /// statements is outside, then priorities decide, then the nesting of
  /// domains, and then the given order.
  SmallVector<Value> sort(ValueRange inames);

  /// Whether the priorities, taken together, put `outer` outside `inner`.
  bool isPrioritized(Value outer, Value inner);

  /// The pairs of instances, as in `findConflicts`, in which `a` is sure to
  /// happen before `b`. Hardware and lane inames order nothing: between two
  /// instructions all their instances are taken together.
  isl::Set happensBefore(const Access &a, const Access &b);
  /// The pairs of instances of one instruction in which `a` would also happen
  /// before `b`, were its parallel inames sequential. Taking the two into
  /// separate instructions hides such a race instead of mending it.
  isl::Set wouldHappenBefore(const Access &a, const Access &b);

private:
  KernelSets &sets;
  DenseMap<Value, unsigned> statementCounts;
  DenseMap<Value, SmallVector<Value>> nextInPriority;
  DenseMap<Value, DenseSet<Value>> insideByPriority;
};

} // namespace mlir::loopy

#endif
