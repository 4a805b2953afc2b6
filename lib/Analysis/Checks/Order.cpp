// Checks that instructions which touch the same element have an order.

#include "LoopyDialect/Analysis/Checks.h"
#include "LoopyDialect/Polyhedral/Budgets.h"

namespace mlir::loopy {

/// Whether `a` never runs while a group of `b` is under way.
static bool conflictsWithGroupOf(InstructionOp a, InstructionOp b) {
  return a.getConflicts() && b.getGroups() &&
         llvm::any_of(*a.getConflicts(), [&](Attribute group) {
           return llvm::is_contained(*b.getGroups(), group);
         });
}

LogicalResult KernelChecker::checkOrder(const Access &earlier,
                                        const Access &later) {
  InstructionOp a = earlier.instruction, b = later.instruction;
  VariableOp variable = later.variable;
  AddressSpace space = variable.getEffectiveSpace();
  if (a == b || sets.getOrder().precedes(a, b) ||
      (declaresNosync(a, b, space) && declaresNosync(b, a, space)) ||
      conflictsWithGroupOf(a, b) || conflictsWithGroupOf(b, a))
    return success();
  if (sets.getKernel().skipsCheck("updates") &&
      execution.commute(earlier, later))
    return success();
  Estimate conflicts = findConflicts(sets, earlier, later);
  isl::Answer areDisjoint = isl::isEmpty(conflicts.set);
  if (areDisjoint == isl::Answer::Yes)
    return success();

  // The command is ending, and the other pairs would all be undecided too.
  if (isl::isTotalSpent())
    return failure();
  std::string pair = ("'" + a.getName() + "' and '" + b.getName() + "'").str();
  StringRef remedy = "make one depend on the other with 'dep=', or give each "
                     "'nosync=' for the other if their order does not matter";
  if (areDisjoint == isl::Answer::GaveUp || !conflicts.isExact) {
    warnUndecided(later, pair + ", which have no order, touch the same element",
                  remedy);
    return success();
  }
  Witness witness(sets, conflicts.set);
  InFlightDiagnostic error = emitError(later.op->getLoc());
  error << "no dependency orders the accesses of " << pair << " to '"
        << variable.getName()
        << "': " << describeAccess(witness, earlier, 0, true) << " and "
        << describeAccess(witness, later, 1, true) << " "
        << witness.element(variable) << witness.arguments();
  error.attachNote(earlier.op->getLoc()) << remedy;
  return error;
}

LogicalResult KernelChecker::checkOrder() {
  InstructionOrder &order = sets.getOrder();
  for (auto &[storage, list] : accesses.groupByStorage(order.getSorted())) {
    // Everything in `settled` is in `anchor` or precedes it, so what follows
    // the anchor needs no comparison with it. That keeps chains linear.
    AccessIndex settled, recent;
    InstructionOp anchor;
    for (const Access *access : list) {
      InstructionOp instruction = access->instruction;
      auto follows = [&](InstructionOp other) {
        return other == instruction || order.precedes(other, instruction);
      };
      auto isWrong = [&](const Access &earlier) {
        return failed(checkOrder(earlier, *access));
      };
      bool followsAnchor = !anchor || follows(anchor);
      if ((!followsAnchor && settled.anyConflicting(*access, isWrong)) ||
          recent.anyConflicting(*access, isWrong))
        return failure();
      recent.insert(access);
      if (access->isWrite && followsAnchor &&
          llvm::all_of(recent.all(), [&](const Access *other) {
            return follows(other->instruction);
          })) {
        for (const Access *other : recent.all())
          settled.insert(other);
        recent = {};
        anchor = instruction;
      }
    }
  }
  return success();
}

} // namespace mlir::loopy
