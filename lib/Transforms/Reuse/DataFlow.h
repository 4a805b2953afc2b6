// Gives the instructions that fill and drain a temporary their dependencies.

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
  /// Makes `stage` run after the other accesses to `temporary`, unless they
  /// follow a user.
  LogicalResult takeTurns(InstructionOp stage, VariableOp temporary);
  /// Refuses to take the read out of an atomic update.
  LogicalResult checkAtomics(ArrayRef<Conflict> conflicts);

private:
  void order(InstructionOp stage, ArrayRef<Conflict> conflicts,
             ArrayRef<Conflict> shared, bool isFirst);

  KernelSets &sets;
  ExpandedView &view;
  SmallVector<InstructionOp> users, originals;
  std::string action;
  LoopNesting nesting;
  DenseMap<StringAttr, SmallVector<Access, 0>> accesses;
};

} // namespace mlir::loopy

#endif
