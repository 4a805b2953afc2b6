// Lets temporaries take turns in one piece of memory.

#include "ArrayEdits.h"
#include "LoopyDialect/Analysis/Accesses.h"

namespace mlir::loopy {

namespace {
/// A temporary and the instructions that use it, dependencies first.
struct Turn {
  VariableOp temporary;
  SmallVector<InstructionOp> users;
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
    for (Turn &turn : turns)
      if (used.contains(turn.temporary))
        turn.users.push_back(instruction);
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

static LogicalResult orderTurns(KernelOp kernel,
                                ArrayRef<VariableOp> temporaries) {
  KernelSets sets(kernel);
  InstructionOrder &order = sets.getOrder();
  SmallVector<Turn> turns = collectTurns(order, temporaries, sets);
  if (failed(sortTurns(order, turns)))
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

LogicalResult aliasTemporaries(Transaction &edit,
                               ArrayRef<VariableOp> temporaries,
                               StringRef wanted, bool takeTurns) {
  KernelOp kernel = edit.getKernel();
  if (failed(checkTemporaries(temporaries)))
    return failure();
  VariableOp placed;
  for (VariableOp temporary : temporaries) {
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
  std::string storage = wanted.str();
  if (names.isTaken(storage))
    storage = names.freshName(storage);
  else if (failed(names.claimName(storage)))
    return failure();
  std::string action =
      "aliasing " +
      quotedNames(llvm::map_to_vector(
          temporaries, [](VariableOp op) -> Value { return op; }));
  return edit.apply("alias-temporaries", action, [&](Changes &) {
    if (takeTurns && failed(orderTurns(kernel, temporaries)))
      return failure();
    for (VariableOp temporary : temporaries)
      temporary.setBaseStorage(storage);
    return success();
  });
}

const Transformation AliasTemporariesTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      auto temporaries = arguments.variables("names");
      return arguments
                 ? LogicalResult(aliasTemporaries(
                       edit, temporaries, arguments.text("base-name-prefix"),
                       arguments.truth("synchronize-for-exclusive-use")))
                 : failure();
    },
    [](Arguments &arguments) { return arguments.hasVariables("names"); }};

} // namespace mlir::loopy
