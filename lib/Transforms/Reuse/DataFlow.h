// Orders the instructions that fill and drain a temporary, and checks that
// moving accesses into them keeps the kernel's data flow.

#ifndef LOOPY_TRANSFORMS_REUSE_DATAFLOW_H
#define LOOPY_TRANSFORMS_REUSE_DATAFLOW_H

#include "LoopyDialect/Analysis/LoopNesting.h"
#include "Sites.h"

namespace mlir::loopy {

/// An access that is moved, and another that may touch the same element. The
/// instances of `moved` are copy 0 in `pairs`, and those of `other` copy 1.
struct Conflict {
  Access moved, other;
  Estimate pairs;
};

/// It must be made before any instruction is added, since it remembers how the
/// loops were nested.
class DataFlow {
public:
  /// `action` goes after "cannot" in errors. `users` are the instructions that
  /// accesses are moved out of.
  DataFlow(KernelSets &sets, ExpandedView &view, ArrayRef<InstructionOp> users,
           const Twine &action);

  /// Starts an error that refuses the action.
  InFlightDiagnostic refuse(Location loc) const;

  /// Makes the kernel's accesses to the storage of `variables` known. `counts`
  /// chooses among them.
  LogicalResult gather(ArrayRef<Value> variables,
                       function_ref<bool(const Access &)> counts);
  /// The conflicts of `moved` with what was gathered.
  SmallVector<Conflict, 0> conflictsOf(const Access &moved);

  /// Makes `stage` run before the users, and after the barriers and the other
  /// sides of `conflicts` that come before them. `orderLast` is the reverse.
  /// `shared` are conflicts that count for every user.
  void orderFirst(InstructionOp stage, ArrayRef<Conflict> conflicts,
                  ArrayRef<Conflict> shared = {});
  void orderLast(InstructionOp stage, ArrayRef<Conflict> conflicts,
                 ArrayRef<Conflict> shared = {});
  /// Whether only `nosync` stands between the two sides of `conflict`.
  bool isExempt(const Conflict &conflict);

  /// The pairs in which `a`, as copy 0, surely runs before or after `b`.
  isl::Set before(const Access &a, const Access &b);
  isl::Set after(const Access &a, const Access &b);

  /// Checks that the other side of `conflict` is ordered against `stage` as it
  /// was against the moved access, which `stage` carries out where its `inames`
  /// are `position`.
  LogicalResult checkMove(const Conflict &conflict, InstructionOp stage,
                          ValueRange inames = {},
                          ArrayRef<isl::PwAff> position = {});
  /// Checks that `stage` sees the same copy of a temporary as the moved access.
  LogicalResult checkSharing(const Conflict &conflict, InstructionOp stage);
  /// Checks that no dependence is reversed by the new instructions' effect on
  /// which loop is outside.
  LogicalResult checkNesting(ValueRange outer);

  /// Makes `stage` run after the other accesses to `temporary`, unless they
  /// follow the users, and checks that neither side overwrites the other's
  /// values.
  LogicalResult takeTurns(InstructionOp stage, VariableOp temporary);

  /// Fails with `reason` and an example unless `pairs` of `conflict` is empty.
  LogicalResult requireNone(const isl::Set &pairs, const Conflict &conflict,
                            const Twine &reason);

private:
  void order(InstructionOp stage, ArrayRef<Conflict> conflicts,
             ArrayRef<Conflict> shared, bool isFirst);
  LogicalResult checkInterchange(ArrayRef<Access> accesses, LoopNesting &now);

  KernelSets &sets;
  ExpandedView &view;
  SmallVector<InstructionOp> users, originals;
  std::string action;
  LoopNesting nesting;
  DenseMap<StringAttr, SmallVector<Access, 0>> accesses;
};

/// `set` with copy `from` of `values` renamed to `to`.
isl::Set recopy(KernelSets &sets, const isl::Set &set, ValueRange values,
                unsigned from, unsigned to);

} // namespace mlir::loopy

#endif
