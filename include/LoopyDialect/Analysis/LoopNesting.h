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

  /// Sorts inames that share a statement, outermost first. The kernel's
  /// schedule decides if it has one. Otherwise a loop with more statements is
  /// outside, then priorities decide, then the nesting of domains, and then the
  /// order in the first statement that has both.
  SmallVector<Value> sort(ValueRange inames);

  /// Whether the priorities, taken together, put `outer` outside `inner`.
  bool isPrioritized(Value outer, Value inner);

  /// Whether `iname` is one loop around all of its instructions.
  bool isSequential(Value iname) const {
    return asIname(iname).isSequential() || unrolled.contains(iname);
  }
  /// Counts a lane iname as such a loop from now on.
  void unroll(Value lane) { unrolled.insert(lane); }

  /// Whether no instruction outside `loop` must run between two within it.
  bool isEnteredOnce(Value loop) { return interruptions(loop).empty(); }

  /// The sequential loops around two statements, outermost first. A loop that
  /// must end between their instructions is left out.
  SmallVector<Value> sharedLoops(InstructionOp a, ValueRange inamesOfA,
                                 InstructionOp b, ValueRange inamesOfB);

  /// The pairs of instances, as in `findConflicts`, in which `a` is sure to
  /// happen before `b`. Hardware and lane inames order nothing: between two
  /// instructions all their instances are taken together.
  isl::Set happensBefore(const Access &a, const Access &b);

private:
  /// The instructions outside `loop` that stand between two within it.
  ArrayRef<InstructionOp> interruptions(Value loop);

  KernelSets &sets;
  DenseMap<Value, unsigned> statementCounts, ranks, depths;
  DenseMap<Value, SmallVector<Value>> nextInPriority;
  DenseMap<Value, DenseSet<Value>> insideByPriority;
  DenseMap<Value, SmallVector<InstructionOp, 0>> knownInterruptions;
  DenseSet<Value> unrolled;
};

/// Writes the present nesting into the `within` lists, so that it stays when
/// loops gain or lose statements or bounds.
void pinNesting(KernelOp kernel);

} // namespace mlir::loopy

#endif
