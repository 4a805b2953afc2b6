// Finds the flag that ends a loop.

#include "LoopyDialect/Analysis/EarlyExits.h"
#include "LoopyDialect/Analysis/Accesses.h"

namespace mlir::loopy {

/// The scalars that are true wherever `test` is.
static SmallVector<Value, 2> findRequired(Value test) {
  SmallVector<Value, 2> required;
  for (SmallVector<Value> pending(bool(test), test); !pending.empty();) {
    Operation *op = pending.pop_back_val().getDefiningOp();
    auto choice = dyn_cast_if_present<scf::IfOp>(op);
    if (auto load = dyn_cast_if_present<LoadOp>(op))
      required.append(!load.getVariableOp().getRank(), load.getVariable());
    else if (isa_and_present<arith::AndIOp>(op))
      llvm::append_range(pending, op->getOperands());
    else if (choice && choice.getNumResults() == 1 &&
             matchPattern(choice.elseYield().getOperand(0), m_Zero()))
      pending.append({choice.getCondition(), choice.thenYield().getOperand(0)});
  }
  return required;
}

/// Whether no value of `variable` outlives an iteration of `loop`, since one
/// instruction starts each by storing the same elements.
static bool isScratch(VariableOp variable, Value loop) {
  auto isInside = [&](Operation *user) {
    auto instruction = isa<InstructionOp>(user)
                           ? cast<InstructionOp>(user)
                           : user->getParentOfType<InstructionOp>();
    return !instruction || instruction.isWithin(loop);
  };
  auto renews = [&](Operation *user) {
    auto store = dyn_cast<StoreOp>(user);
    if (!store)
      return false;
    Access write{store, cast<InstructionOp>(store->getParentOp()), variable,
                 store.getIndices()};
    auto isKept = [&](Value iname) {
      return asIname(iname).isSequential() && isSubscriptedBy(write, iname) &&
             (iname == loop || !llvm::all_of(iname.getUsers(), isInside));
    };
    return !write.instruction.getCondition() &&
           !readVariables(write.instruction).contains(variable) &&
           llvm::none_of(write.instruction.getWithin(), isKept);
  };
  return variable.isTemporary() && !variable.getBaseStorage() &&
         llvm::all_of(variable->getUsers(), isInside) &&
         llvm::any_of(variable->getUsers(), renews);
}

static bool endsLoop(VariableOp flag, Value loop) {
  auto needsFlag = [&](Value test) {
    return llvm::is_contained(findRequired(test), flag.getResult());
  };
  auto isIdle = [&](Operation *user) {
    auto instruction = dyn_cast<InstructionOp>(user);
    if (!instruction || needsFlag(instruction.getCondition()))
      return !isa<ReduceOp>(user);
    return llvm::all_of(*instruction.getBody(), [&](Operation &op) {
      auto store = dyn_cast<StoreOp>(op);
      return !store ? !isa<CallOp>(op)
             : store.getVariableOp() == flag
                 ? needsFlag(store.getValue())
                 : isScratch(store.getVariableOp(), loop);
    });
  };
  return flag.isTemporary() && !flag.getBaseStorage() &&
         flag.getEffectiveSpace() == AddressSpace::Private &&
         llvm::all_of(loop.getUsers(), isIdle);
}

VariableOp findExitFlag(Value loop) {
  VariableOp found;
  DenseSet<Value> tried;
  for (Operation *user : loop.getUsers()) {
    auto instruction = dyn_cast<InstructionOp>(user);
    if (!instruction)
      continue;
    for (StoreOp store : instruction.getBody()->getOps<StoreOp>()) {
      VariableOp flag = store.getVariableOp();
      // Of two flags, the choice must not depend on the order of the uses.
      if (flag.getDtype().isInteger(1) && !flag.getRank() &&
          tried.insert(flag).second && endsLoop(flag, loop) &&
          (!found || flag.getName() < found.getName()))
        found = flag;
    }
  }
  return found;
}

bool isEndless(KernelSets &sets, Value loop) {
  isl::Set range = isl::toDimensions(sets.instances(loop), sets.id(loop));
  return isl_set_is_bounded(range.get()) == isl_bool_false;
}

} // namespace mlir::loopy
