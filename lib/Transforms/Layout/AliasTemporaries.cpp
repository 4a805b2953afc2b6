// Lets temporaries take turns in one piece of memory.

#include "Arrays.h"
#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Transforms/Legality.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_ALIASTEMPORARIES
#include "LoopyDialect/Transforms/LayoutPasses.h.inc"

namespace {
/// A temporary and the instructions that use it, dependencies first.
struct Turn {
  VariableOp temporary;
  SmallVector<InstructionOp> users;
  /// The sequential loops around any of them.
  SetVector<Value> loops;
};
} // namespace

static SmallVector<Turn> collectTurns(InstructionOrder &order,
                                      ArrayRef<VariableOp> temporaries,
                                      KernelSets &sets) {
  auto turns = llvm::map_to_vector(
      temporaries, [](VariableOp temporary) { return Turn{temporary}; });
  for (InstructionOp instruction : order.getSorted()) {
    SetVector<Value> used = readVariables(instruction);
    used.insert_range(writtenVariables(instruction));
    used.insert_range(sets.dataParameters(instruction.getWithin()));
    for (Turn &turn : turns) {
      if (!used.contains(turn.temporary))
        continue;
      turn.users.push_back(instruction);
      for (Value iname : instruction.getWithin())
        if (asIname(iname).isSequential())
          turn.loops.insert(iname);
    }
  }
  llvm::erase_if(turns, [](Turn &turn) { return turn.users.empty(); });
  llvm::stable_sort(turns, [](const Turn &a, const Turn &b) {
    return a.users.back()->isBeforeInBlock(b.users.back());
  });
  return turns;
}

static InFlightDiagnostic refuse(Turn &a, Turn &b) {
  return optionError(a.temporary)
         << "cannot alias '" << a.temporary.getName() << "' and '"
         << b.temporary.getName() << "', because ";
}

/// Moves each turn behind those that it depends on.
static LogicalResult sortTurns(InstructionOrder &order,
                               MutableArrayRef<Turn> turns) {
  auto mustPrecede = [&](const Turn &a, const Turn &b) {
    return &a != &b && llvm::any_of(a.users, [&](InstructionOp x) {
      return llvm::any_of(b.users, [&](InstructionOp y) {
        return x == y || order.precedes(x, y);
      });
    });
  };
  for (; turns.size() > 1; turns = turns.drop_front()) {
    auto blocker = [&](Turn &turn) {
      return llvm::find_if(
          turns, [&](Turn &other) { return mustPrecede(other, turn); });
    };
    Turn *next = llvm::find_if(
        turns, [&](Turn &turn) { return blocker(turn) == turns.end(); });
    if (next == turns.end())
      return refuse(turns[0], *blocker(turns[0]))
             << "they are in use at the same time";
    std::rotate(turns.begin(), next, next + 1);
  }
  return success();
}

/// In a loop that two temporaries share, they take turns in each iteration, so
/// neither can keep a value for longer.
static LogicalResult checkSharedLoops(KernelOp kernel,
                                      MutableArrayRef<Turn> turns) {
  OwningOpRef<KernelOp> copy = expandedCopy(kernel);
  if (!copy)
    return failure();
  Dependences dependences(*copy);
  KernelNames names(*copy);
  for (Turn &turn : turns) {
    for (Value loop : turn.loops) {
      Turn *other = llvm::find_if(turns, [&](Turn &candidate) {
        return &candidate != &turn && candidate.loops.contains(loop);
      });
      if (other == turns.end())
        continue;
      VariableOp temporary = names.findVariable(turn.temporary.getName());
      if (!llvm::is_contained(dependences.privateLoops(temporary),
                              names.findIname(nameOf(loop)).getResult()))
        return refuse(turn, *other)
               << "the loop '" << nameOf(loop) << "' uses both, and '"
               << temporary.getName()
               << "' may keep a value for longer than one iteration";
    }
  }
  return success();
}

static LogicalResult takeTurns(KernelOp kernel,
                               ArrayRef<VariableOp> temporaries) {
  KernelSets sets(kernel);
  InstructionOrder &order = sets.getOrder();
  SmallVector<Turn> turns = collectTurns(order, temporaries, sets);
  if (failed(sortTurns(order, turns)) ||
      failed(checkSharedLoops(kernel, turns)))
    return failure();
  auto ends = [&](Turn &turn, bool first) {
    return llvm::filter_to_vector(turn.users, [&](InstructionOp user) {
      return llvm::none_of(turn.users, [&](InstructionOp other) {
        return first ? order.precedes(other, user)
                     : order.precedes(user, other);
      });
    });
  };
  SmallVector<std::pair<InstructionOp, InstructionOp>> edges;
  for (size_t i = 1; i < turns.size(); ++i) {
    auto lasts = ends(turns[i - 1], false);
    for (InstructionOp first : ends(turns[i], true))
      for (InstructionOp last : lasts)
        edges.emplace_back(last, first);
  }
  for (auto [earlier, later] : edges)
    later.addDependency(earlier);
  return success();
}

LogicalResult aliasTemporaries(KernelOp kernel,
                               const AliasTemporariesOptions &options) {
  auto temporaries = requireTemporaries(kernel, "names", options.names);
  if (failed(temporaries))
    return failure();
  VariableOp placed;
  for (VariableOp temporary : *temporaries) {
    if (temporary.getBaseStorage())
      return optionError(temporary)
             << "'" << temporary.getName() << "' already has the base storage '"
             << *temporary.getBaseStorage() << "'";
    if (!temporary.getSpace())
      continue;
    if (placed && placed.getSpace() != temporary.getSpace())
      return optionError(temporary)
             << "cannot alias '" << placed.getName() << "' and '"
             << temporary.getName() << "', because their address spaces differ";
    placed = temporary;
  }
  KernelNames names(kernel);
  std::string storage = options.baseNamePrefix;
  if (names.isTaken(storage))
    storage = names.freshName(storage);
  else if (failed(names.claimName(storage)))
    return failure();
  if (options.synchronizeForExclusiveUse &&
      failed(takeTurns(kernel, *temporaries)))
    return failure();
  for (VariableOp temporary : *temporaries)
    temporary.setBaseStorage(storage);
  return success();
}

namespace {
struct AliasTemporariesPass
    : KernelPass<impl::AliasTemporariesBase<AliasTemporariesPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp kernel) override {
    return hasVariables(kernel, names);
  }
  LogicalResult transform(KernelOp kernel) override {
    return aliasTemporaries(kernel, {llvm::to_vector(names), baseNamePrefix,
                                     synchronizeForExclusiveUse});
  }
};
} // namespace

} // namespace mlir::loopy
