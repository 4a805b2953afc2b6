// Orders the instructions that fill and drain a temporary, and checks that
// moving accesses into them keeps the kernel's data flow.

#include "DataFlow.h"
#include "Expressions.h"
#include "LoopyDialect/Analysis/Checks.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Transforms/Legality.h"

namespace mlir::loopy {

using isl::Answer;

/// The copy of inames that is free while 0 and 1 stand for a pair of instances.
static constexpr unsigned spareCopy = 2;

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

bool DataFlow::isExempt(const Conflict &conflict) {
  InstructionOp a = conflict.moved.instruction, b = conflict.other.instruction;
  AddressSpace space = VariableOp(conflict.moved.variable).getEffectiveSpace();
  return declaresNosync(a, b, space) && declaresNosync(b, a, space) &&
         !sets.getOrder().precedes(a, b) && !sets.getOrder().precedes(b, a);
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
      isl::Set ahead = isFirst ? after(moved, access) : before(moved, access);
      bool trails = isl::isEmpty(pairs.set & ahead) == Answer::Yes;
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

isl::Set recopy(KernelSets &sets, const isl::Set &set, ValueRange values,
                unsigned from, unsigned to) {
  isl_set *result = set.copy();
  for (Value value : values)
    if (int at = isl_set_find_dim_by_id(result, isl_dim_param,
                                        sets.id(value, from).get());
        at >= 0)
      result = isl_set_set_dim_id(result, isl_dim_param, at,
                                  sets.id(value, to).release());
  return isl::own(result);
}

static isl::Set swapCopies(KernelSets &sets, isl::Set set, ValueRange inames) {
  set = recopy(sets, set, inames, 0, spareCopy);
  set = recopy(sets, set, inames, 1, 0);
  return recopy(sets, set, inames, spareCopy, 1);
}

/// `happensBefore(b, a)`, with `a` as copy 0.
static isl::Set happensAfter(KernelSets &sets, LoopNesting &nesting,
                             const Access &a, const Access &b) {
  return swapCopies(sets, nesting.happensBefore(b, a), a.getInames());
}

isl::Set DataFlow::before(const Access &a, const Access &b) {
  sets.getContext().renewBudget();
  return nesting.happensBefore(a, b);
}

isl::Set DataFlow::after(const Access &a, const Access &b) {
  sets.getContext().renewBudget();
  return happensAfter(sets, nesting, a, b);
}

/// The points of `pairs` that are in `was` and not in `is`.
static isl::Set lost(const isl::Set &pairs, const isl::Set &was,
                     const isl::Set &is) {
  isl::Set kept = pairs & was;
  return kept - (kept & is);
}

static std::string describe(const Access &access, const Witness &witness,
                            unsigned copy, bool isSure) {
  std::string iteration = witness.iteration(access.getInames(), copy);
  return llvm::formatv("'{0}' {1}{2}{3} {4}{5}{6}",
                       InstructionOp(access.instruction).getName(),
                       isSure ? "" : "may ", access.isWrite ? "write" : "read",
                       isSure ? "s" : "", witness.element(access.variable),
                       iteration.empty() ? "" : " at ", iteration);
}

LogicalResult DataFlow::requireNone(const isl::Set &pairs,
                                    const Conflict &conflict,
                                    const Twine &reason) {
  Answer isEmpty = isl::isEmpty(pairs);
  if (isEmpty == Answer::Yes)
    return success();
  Location loc = conflict.other.op->getLoc();
  if (isEmpty == Answer::GaveUp)
    return refuse(loc) << "isl gave up on the accesses to '"
                       << nameOf(VariableOp(conflict.other.variable)) << "'";
  Witness witness(sets, pairs);
  InFlightDiagnostic error = refuse(loc) << reason.str();
  bool isSure = conflict.pairs.isExact;
  error.attachNote(conflict.moved.op->getLoc())
      << describe(conflict.moved, witness, 0, isSure) << ", and "
      << describe(conflict.other, witness, 1, isSure) << witness.arguments();
  return error;
}

LogicalResult DataFlow::checkMove(const Conflict &conflict, InstructionOp stage,
                                  ValueRange inames,
                                  ArrayRef<isl::PwAff> position) {
  const auto &[moved, other, pairs] = conflict;
  Access staged = {stage, stage, moved.variable};
  isl::Set placed = pairs.set;
  for (auto [iname, value] : llvm::zip(inames, position))
    placed = placed & isl::eq(sets.of(iname, spareCopy), value);
  auto apart = [&](const isl::Set &set) {
    return sets.rename(set, inames, spareCopy);
  };
  isl::Set wasAfter = after(moved, other), wasBefore = before(moved, other);
  if (pairs.isExact && moved.instruction == other.instruction &&
      !areExempt(moved, other)) {
    wasBefore = wasBefore | nesting.wouldHappenBefore(moved, other);
    wasAfter =
        wasAfter | swapCopies(sets, nesting.wouldHappenBefore(other, moved),
                              moved.getInames());
  }
  isl::Set reversed = lost(placed, wasAfter, apart(after(staged, other))) |
                      lost(placed, wasBefore, apart(before(staged, other)));
  return requireNone(
      isl::projectOut(reversed, sets.ids(inames, spareCopy)), conflict,
      llvm::formatv("instruction '{0}' {1} '{2}' in the meantime",
                    InstructionOp(other.instruction).getName(),
                    other.isWrite ? "overwrites" : "reads",
                    VariableOp(other.variable).getName()));
}

LogicalResult DataFlow::checkSharing(const Conflict &conflict,
                                     InstructionOp stage) {
  Access other = conflict.other;
  if (!other.isWrite)
    return success();
  if (other.isAtomic && other.instruction == conflict.moved.instruction)
    return refuse(other.op->getLoc())
           << "instruction '" << other.instruction.getName() << "' updates '"
           << other.variable.getName() << "' atomically";
  for (Value value : other.instruction.getWithin()) {
    InameOp iname = asIname(value);
    auto isSameAxis = [&](Value own) {
      return own == value ||
             ((iname.isGroup() || iname.hasTag(TagKind::Local)) &&
              asIname(own).getTagAttr() == iname.getTagAttr());
    };
    if (isPrivateTo(iname, other) &&
        llvm::none_of(stage.getWithin(), isSameAxis))
      return refuse(other.op->getLoc())
             << "each iteration of '" << iname.getName() << "' has its own '"
             << other.variable.getName() << "'";
  }
  return success();
}

/// Whether `a` and `b` belong to updates that give the same in any order.
static bool commute(const Access &a, const Access &b) {
  auto updateOf = [](const Access &access) {
    auto stores =
        InstructionOp(access.instruction).getBody()->getOps<StoreOp>();
    bool fits = llvm::hasSingleElement(stores) &&
                (*stores.begin()).getVariableOp() == access.variable;
    return fits ? *stores.begin() : StoreOp();
  };
  StoreOp first = updateOf(a), second = updateOf(b);
  if (!first || !second)
    return false;
  if (incrementOf(first) && incrementOf(second))
    return true;
  Operation *top = first.getValue().getDefiningOp();
  auto isOwn = [&](Value operand) { return readsTarget(operand, first); };
  return first == second && top->hasTrait<OpTrait::IsCommutative>() &&
         llvm::any_of(top->getOperands(), isOwn) &&
         (a.isWrite || isOwn(a.op->getResult(0))) &&
         (b.isWrite || isOwn(b.op->getResult(0)));
}

LogicalResult DataFlow::checkInterchange(ArrayRef<Access> accesses,
                                         LoopNesting &now) {
  for (const Access &a : accesses)
    for (const Access &b : accesses) {
      if ((!a.isWrite && !b.isWrite) || areTriviallyDisjoint(a, b) ||
          commute(a, b))
        continue;
      Conflict conflict = {a, b, findConflicts(sets, a, b)};
      if (failed(requireNone(conflict.pairs.set & before(a, b) &
                                 happensAfter(sets, now, a, b),
                             conflict,
                             "its outer loops would have to change places "
                             "with others, against the data flow")))
        return failure();
    }
  return success();
}

LogicalResult DataFlow::checkNesting(ValueRange outer) {
  LoopNesting now(sets);
  llvm::MapVector<StringAttr, SmallVector<Access, 0>> affected;
  for (InstructionOp instruction : originals) {
    auto isAround = [&](Value iname) { return instruction.isWithin(iname); };
    SmallVector<Value> loops = instruction.getWithin();
    llvm::erase_if(loops, [](Value v) { return !asIname(v).isSequential(); });
    if (llvm::none_of(outer, isAround) ||
        nesting.sort(loops) == now.sort(loops))
      continue;
    if (failed(view.add(instruction)))
      return failure();
    for (Access &access : collectAccesses(instruction, sets))
      affected[access.variable.getStorageName()].push_back(access);
  }
  for (auto &[storage, list] : affected)
    if (failed(checkInterchange(list, now)))
      return failure();
  return success();
}

/// The sequential loops around both.
static SmallVector<Value> sharedLoops(InstructionOp a, InstructionOp b) {
  return llvm::filter_to_vector(a.getWithin(), [&](Value iname) {
    return asIname(iname).isSequential() && b.isWithin(iname);
  });
}

static bool isWithinAll(InstructionOp instruction, ValueRange loops) {
  return llvm::all_of(loops, [&](Value v) { return instruction.isWithin(v); });
}

LogicalResult DataFlow::takeTurns(InstructionOp stage, VariableOp temporary) {
  if (failed(gather(temporary.getResult(), [](auto &) { return true; })))
    return failure();
  SetVector<InstructionOp, SmallVector<InstructionOp>> others;
  for (const Access &access : accesses[temporary.getStorageName()])
    others.insert(access.instruction);
  if (others.empty())
    return success();
  Dependences former(sets.getKernel(), others.getArrayRef());
  InstructionOrder &order = former.getSets().getOrder();
  auto isLater = [&](InstructionOp other) {
    return llvm::all_of(users,
                        [&](auto u) { return order.precedes(u, other); });
  };
  auto clashes = [&](Access access) {
    InstructionOp other = access.instruction;
    bool follows = isLater(other);
    if (llvm::any_of(users, [&](InstructionOp user) {
          return (!follows && (user == other || order.precedes(user, other))) ||
                 (access.isWrite &&
                  !isWithinAll(stage, sharedLoops(user, other)));
        }))
      return true;
    SmallVector<Value> loops = sharedLoops(stage, other);
    return !access.isWrite && (follows || !loops.empty()) &&
           !former.isFreshlyWritten(access, [&](InstructionOp writer) {
             return isLater(writer) == follows && isWithinAll(writer, loops);
           });
  };
  for (Access access : former.accessesTo(temporary))
    if (clashes(access))
      return refuse(access.op->getLoc())
             << "instruction '" << access.instruction.getName() << "' needs '"
             << temporary.getName() << "' for other values at the same time";
  for (InstructionOp other : others)
    if (!isLater(other))
      stage.addDependency(other);
  return success();
}

} // namespace mlir::loopy
