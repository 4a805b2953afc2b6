// Gives the instructions that fill and drain a temporary their dependencies.

#include "DataFlow.h"
#include "Expressions.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Names.h"

namespace mlir::loopy {

using isl::Answer;

DataFlow::DataFlow(KernelSets &sets, ExpandedView &view,
                   ArrayRef<InstructionOp> users, const Twine &action)
    : sets(sets), view(view), users(users),
      originals(sets.getKernel().list<InstructionOp>()), action(action.str()),
      nesting(sets) {}

InFlightDiagnostic DataFlow::refuse(Location loc) const {
  return emitError(loc) << "cannot " << action << ": ";
}

LogicalResult DataFlow::gather(ArrayRef<Value> variables,
                               function_ref<bool(const Access &)> counts) {
  accesses.clear();
  for (Value variable : variables)
    accesses.try_emplace(asVariable(variable).getStorageName());
  auto isWanted = [&](Value variable) {
    return accesses.contains(asVariable(variable).getStorageName());
  };
  for (InstructionOp instruction : originals) {
    Access read = {instruction, instruction};
    if (llvm::none_of(writtenVariables(instruction), isWanted) &&
        (!counts(read) || llvm::none_of(readVariables(instruction), isWanted)))
      continue;
    if (failed(view.add(instruction)))
      return failure();
    for (Access &access : collectAccesses(instruction, sets))
      if (isWanted(access.variable) && counts(access))
        accesses[access.variable.getStorageName()].push_back(access);
  }
  return success();
}

SmallVector<Conflict, 0> DataFlow::conflictsOf(const Access &moved) {
  SmallVector<Conflict, 0> conflicts;
  auto known = accesses.find(VariableOp(moved.variable).getStorageName());
  if (known == accesses.end())
    return conflicts;
  for (const Access &other : known->second) {
    if ((!moved.isWrite && !other.isWrite) ||
        areTriviallyDisjoint(moved, other))
      continue;
    Estimate pairs = findConflicts(sets, moved, other);
    if (isl::isEmpty(pairs.set) != Answer::Yes)
      conflicts.push_back({moved, other, pairs});
  }
  return conflicts;
}

/// Gives `stage` the `nosync` that `user` has with `other`.
static void inheritNosync(InstructionOp stage, InstructionOp user,
                          InstructionOp other) {
  for (auto list : {&InstructionOp::getNosyncLocalMutable,
                    &InstructionOp::getNosyncGlobalMutable}) {
    auto names = [&](InstructionOp a, InstructionOp b) {
      return llvm::is_contained((a.*list)().getAsOperandRange(), b.getResult());
    };
    if (names(user, other) && !names(stage, other))
      (stage.*list)().append(other.getResult());
    if (names(other, user) && !names(other, stage))
      (other.*list)().append(stage.getResult());
  }
}

void DataFlow::order(InstructionOp stage, ArrayRef<Conflict> conflicts,
                     ArrayRef<Conflict> shared, bool isFirst) {
  sets.refresh();
  // Whether `a` is on the stage's side of `b`.
  auto leads = [&](InstructionOp a, InstructionOp b) {
    return isFirst ? sets.getOrder().precedes(a, b)
                   : sets.getOrder().precedes(b, a);
  };
  auto link = [&](InstructionOp a, InstructionOp b) {
    isFirst ? b.addDependency(a) : a.addDependency(b);
  };
  SetVector<InstructionOp, SmallVector<InstructionOp>> outside, inside;
  for (const Conflict &conflict : conflicts) {
    InstructionOp user = conflict.moved.instruction;
    InstructionOp other = conflict.other.instruction;
    if (leads(other, user)) {
      // In a loop that they share, it may still reach each element later.
      const auto &[moved, access, pairs] = conflict;
      sets.getContext().renewBudget();
      isl::Set ahead = isFirst
                           ? findConflicts(sets, access, moved).set &
                                 nesting.happensBefore(access, moved)
                           : pairs.set & nesting.happensBefore(moved, access);
      bool trails = isl::isEmpty(ahead) == Answer::Yes;
      (trails ? inside : outside).insert(other);
    } else if (other != user && !leads(user, other))
      inheritNosync(stage, user, other);
  }
  auto isShared = [&](Value iname) {
    return stage.isWithin(iname) || !asIname(iname).isSequential();
  };
  auto leadsUser = [&](InstructionOp other) {
    return llvm::any_of(users, [&](auto user) { return leads(other, user); });
  };
  for (const Conflict &conflict : shared)
    if (leadsUser(conflict.other.instruction))
      outside.insert(conflict.other.instruction);
  for (InstructionOp barrier : originals)
    if (barrier.getBarrier() && llvm::all_of(barrier.getWithin(), isShared) &&
        leadsUser(barrier))
      outside.insert(barrier);
  outside.remove_if([&](InstructionOp other) {
    return llvm::any_of(users, [&](InstructionOp user) {
      return user == other || leads(user, other);
    });
  });
  for (InstructionOp other : outside)
    link(other, stage);
  if (!isFirst)
    stage.getAfterMutable().append(llvm::to_vector_of<Value>(users));
  else
    for (InstructionOp user : users)
      link(stage, user);
  sets.refresh();
  inside.remove_if([&](InstructionOp other) { return leads(other, stage); });
  for (InstructionOp other : inside)
    link(stage, other);
  sets.refresh();
}

void DataFlow::orderFirst(InstructionOp stage, ArrayRef<Conflict> conflicts,
                          ArrayRef<Conflict> shared) {
  order(stage, conflicts, shared, true);
}

void DataFlow::orderLast(InstructionOp stage, ArrayRef<Conflict> conflicts,
                         ArrayRef<Conflict> shared) {
  order(stage, conflicts, shared, false);
}

LogicalResult DataFlow::checkAtomics(ArrayRef<Conflict> conflicts) {
  for (auto [moved, other, pairs] : conflicts)
    if (other.isWrite && other.isAtomic &&
        other.instruction == moved.instruction)
      return refuse(other.op->getLoc())
             << "instruction '" << other.instruction.getName() << "' updates '"
             << other.variable.getName() << "' atomically";
  return success();
}

LogicalResult DataFlow::takeTurns(InstructionOp stage, VariableOp temporary) {
  if (failed(gather(temporary.getResult(), [](auto &) { return true; })))
    return failure();
  sets.refresh();
  for (const Access &access : accesses[temporary.getStorageName()])
    if (llvm::none_of(users, [&](InstructionOp user) {
          return user == access.instruction ||
                 sets.getOrder().precedes(user, access.instruction);
        }))
      stage.addDependency(access.instruction);
  return success();
}

} // namespace mlir::loopy
