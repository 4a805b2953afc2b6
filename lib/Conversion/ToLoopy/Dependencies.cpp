// Gives sequential code the dependencies that its accesses need.

#include "Converter.h"
#include "LoopyDialect/Analysis/AccessTables.h"

namespace mlir::loopy {

void addDependenciesAsWritten(KernelOp kernel,
                              ArrayRef<InstructionOp> instructions) {
  KernelSets sets(kernel);
  KernelAccesses accesses(sets);
  DenseMap<Operation *, SetVector<Value>> needed;
  for (auto &[storage, list] : accesses.groupByStorage(instructions)) {
    // All of `settled` is in `anchor` or precedes it, which keeps chains
    // linear.
    AccessIndex settled, recent;
    InstructionOp anchor;
    for (const Access *access : list) {
      SetVector<Value> &after = needed[access->instruction];
      auto follows = [&](InstructionOp other) {
        return other == access->instruction || after.contains(other);
      };
      auto order = [&](const Access &earlier) {
        if (!follows(earlier.instruction) &&
            isl::isEmpty(findConflicts(sets, earlier, *access).set) !=
                isl::Answer::Yes)
          after.insert(InstructionOp(earlier.instruction));
        return false;
      };
      recent.anyConflicting(*access, order);
      bool followsAnchor = !anchor || follows(anchor);
      if (!followsAnchor)
        settled.anyConflicting(*access, order);
      recent.insert(access);
      if (access->isWrite && followsAnchor &&
          llvm::all_of(recent.all(), [&](const Access *other) {
            return follows(other->instruction);
          })) {
        for (const Access *other : recent.all())
          settled.insert(other);
        recent = {};
        recent.insert(access);
        anchor = access->instruction;
      }
    }
  }
  for (InstructionOp instruction : instructions)
    instruction.getAfterMutable().append(needed[instruction].getArrayRef());
}

} // namespace mlir::loopy
