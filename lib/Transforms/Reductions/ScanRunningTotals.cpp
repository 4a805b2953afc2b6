// Turns an update whose partial results are read into a scan.
//
//   t = 0
//   for i                       for i
//     y[i] = t           =>       t_before = exclusive_scan(sum, i, x[i])
//     t = t + x[i]                y[i] = t_before

#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Dialect/Checkpoint.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "ScanForms.h"
#include "UpdateChain.h"

namespace mlir::loopy {

using isl::Answer;

namespace {
class RunningTotal {
public:
  RunningTotal(ScanAttempt &attempt, StoreOp store, LoadOp former,
               UpdateChain chain)
      : attempt(attempt), update(attempt.instruction), store(store),
        former(former), total(store.getVariableOp()), loc(store.getLoc()),
        chain(std::move(chain)) {}

  /// Sorts the instructions that use the total.
  LogicalResult survey();
  LogicalResult checkFlow();
  LogicalResult convert();

private:
  LogicalResult miss(Operation *op, const Twine &why) {
    return attempt.miss(op->getLoc(), why);
  }
  /// Lets the update run before the instructions that read ahead of it.
  void moveAhead();
  Value buildStart(Additions &additions, OpBuilder &builder);
  LogicalResult addLastStore(Additions &additions, VariableOp after);

  ScanAttempt &attempt;
  InstructionOp update;
  StoreOp store;
  LoadOp former;
  VariableOp total;
  Location loc;
  UpdateChain chain;
  /// The loops that the total runs along, and the update's other inames.
  SmallVector<Value> along, rows;
  /// What reads it in those loops, and what uses it outside them.
  SmallVector<InstructionOp> early, late, outside;
  /// The constant that each row starts from, if it is one.
  Value constant;
  /// Whether what the loops leave in it is needed.
  bool isKept = false;
};
} // namespace

LogicalResult RunningTotal::survey() {
  KernelOp kernel = update.getParentOp();
  KernelSets sets(kernel);
  Access write{store, update, total, store.getIndices()};
  SmallVector<InstructionOp> users;
  SmallVector<Value> reset;
  for (InstructionOp other : kernel.getOps<InstructionOp>()) {
    bool writes = writtenVariables(other).contains(total);
    if (other != update && (writes || readVariables(other).contains(total)))
      users.push_back(other);
    if (other != update && writes)
      llvm::append_range(reset, other.getWithin());
  }
  along = LoopNesting(sets).sort(llvm::filter_to_vector(
      without(update.getWithin(), reset), [&](Value iname) {
        return asIname(iname).isSequential() && !isSubscriptedBy(write, iname);
      }));
  rows = without(update.getWithin(), along);
  if (!llvm::is_contained(along, attempt.iname))
    return failure();
  if (total.getBaseStorage() ||
      llvm::any_of(total->getUsers(), llvm::IsaPred<DomainOp, SubarrayOp>))
    return miss(store,
                "'" + total.getName() +
                    "' bounds a loop, is passed on or shares its memory");

  InstructionOrder &order = sets.getOrder();
  for (InstructionOp user : users) {
    if (without(along, loopsOf(user).getArrayRef()).size() == along.size()) {
      outside.push_back(user);
      continue;
    }
    if (failed(expandRuleUses(user)))
      return failure();
    WalkResult strays = user.walk([&](LoadOp load) {
      return WalkResult(success(load.getVariableOp() != total ||
                                haveSameElement(load, store)));
    });
    bool isEarly = order.precedes(user, update);
    if (strays.wasInterrupted() ||
        !without(update.getWithin(), user.getWithin()).empty() ||
        !(isEarly || order.precedes(update, user)))
      return miss(user, "'" + user.getName() + "' does not read '" +
                            total.getName() +
                            "' just before or after its update");
    (isEarly ? early : late).push_back(user);
  }
  if (early.empty() && late.empty())
    return miss(store, "nothing in the loop reads '" + total.getName() +
                           "', so it is a reduction");
  return success();
}

LogicalResult RunningTotal::checkFlow() {
  Execution execution(update.getParentOp());
  KernelSets &sets = execution.getSets();
  const Access &write = ScanAttempt::accessOf(execution, store);
  Flow flow = execution.flowInto(ScanAttempt::accessOf(execution, former));
  isl::Set own = isl::own(isl_set_params(flow.from(&write).release()));
  if (!llvm::all_of(store.getIndices(),
                    [&](Value v) { return sets.affine(v); }) ||
      isl::isSubset(own, sameIteration(sets, rows, 0, Flow::reader)) !=
          Answer::Yes)
    return miss(store, "'" + total.getName() +
                           "' also runs on from one row to the next");

  llvm::erase_if(flow.sources,
                 [&](const Flow::Source &s) { return s.write == &write; });
  if (flow.sources.size() == 1 && isl::isEmpty(flow.initial) == Answer::Yes)
    if (auto start = dyn_cast<StoreOp>(flow.sources[0].write->op);
        start &&
        llvm::all_of(expressionOps(start.getValue()),
                     [](Operation *op) {
                       return op->hasTrait<OpTrait::ConstantLike>();
                     }) &&
        !asIname(start.getValue()))
      constant = start.getValue();
  isKept = !total.isTemporary();
  for (InstructionOp user : outside) {
    bool usesRules = user.walk([](ApplyOp) { return WalkResult::interrupt(); })
                         .wasInterrupted();
    isKept |= usesRules && readVariables(user).contains(total);
    for (const Access &read : execution.getAccesses().of(user))
      isKept |=
          !read.isWrite && read.variable == total &&
          isl::isEmpty(execution.flowInto(read).from(&write)) != Answer::Yes;
  }
  if (isKept && !constant && llvm::any_of(rows, [&](Value row) {
        return asIname(row).isSequential() &&
               execution.getNesting().sort({row, along[0]})[0] != row;
      }))
    return miss(
        store,
        "its rows take turns, and their totals are needed before and after");
  return success();
}

void RunningTotal::moveAhead() {
  InstructionOrder order(update.getParentOp());
  auto waitsForReader = [&](InstructionOp op) {
    return llvm::any_of(early, [&](InstructionOp reader) {
      return reader == op || order.precedes(reader, op);
    });
  };
  SetVector<Value> earlier(llvm::from_range, update.getAfter());
  SmallVector<Value> kept;
  SmallVector<InstructionOp> dependents = dependentsOf(update);
  for (size_t next = 0; next < earlier.size(); ++next) {
    InstructionOp op = asInstruction(earlier[next]);
    if (!waitsForReader(op)) {
      kept.push_back(op);
      continue;
    }
    earlier.insert_range(op.getAfter());
    for (InstructionOp dependent : dependents)
      dependent.addDependency(op);
  }
  update.getAfterMutable().assign(kept);
  for (InstructionOp reader : early)
    reader.addDependency(update);
}

/// Null if the total starts at the neutral element.
Value RunningTotal::buildStart(Additions &additions, OpBuilder &builder) {
  if (constant) {
    if (APFloat real(0.0);
        matchPattern(constant, m_ConstantFloat(&real)) && !real.isNaN())
      chain.startsAtNumber();
    if (areEquivalent(constant,
                      chain.buildNeutral(builder, constant.getType())))
      return {};
    return chain.enter(builder, cloneExpression(builder, constant));
  }
  if (!isKept)
    return chain.enter(builder, cloneExpression(builder, former));
  // The last instance is going to overwrite it.
  VariableOp first = additions.addTemporary(
      loc, total.getName() + "_first", total.getDtype(), AddressSpace::Private);
  InstructionOp copy =
      additions.addInstruction(update, update.getName() + "_first", rows);
  for (InstructionOp user : outside)
    if (additions.sets.getOrder().precedes(user, update))
      copy.addDependency(user);
  copy.setPartial(true);
  auto inside = OpBuilder::atBlockEnd(copy.getBody());
  StoreOp::create(inside, loc, cloneExpression(inside, former), first);
  update.addDependency(copy);
  return chain.enter(builder, LoadOp::create(builder, loc, first));
}

LogicalResult RunningTotal::addLastStore(Additions &additions,
                                         VariableOp after) {
  KernelSets &sets = additions.sets;
  isl::Set all = sets.instances(update.getWithin()) & sets.assumptions();
  isl::Set last = all - isl::projectOut(sets.rename(all, along, 1) &
                                            earlierIteration(sets, along),
                                        sets.ids(along, 1));
  SmallVector<InstructionOp> dependents = dependentsOf(update);
  InstructionOp keep =
      additions.addInstruction(update, update.getName() + "_last",
                               update.getWithin(), update.getResult());
  keep->moveAfter(update);
  OpBuilder builder(loc.getContext());
  builder.createBlock(&keep.getPredicate());
  Value isLast = buildMembership(builder, loc, last, all);
  if (!isLast)
    return miss(store, "its domain is too complex");
  YieldOp::create(builder, loc, isLast);
  builder.setInsertionPointToEnd(keep.getBody());
  auto subscripts = llvm::map_to_vector(
      store.getIndices(), [&](Value v) { return cloneExpression(builder, v); });
  StoreOp::create(builder, loc, LoadOp::create(builder, loc, after), total,
                  subscripts)
      .setLinear(store.getLinear());
  for (InstructionOp dependent : dependents)
    dependent.addDependency(keep);
  shareAttributes(update, keep);
  // Whichever work-item is last must be able to pass it on.
  if (total.isTemporary() && !total.getSpace() && rows.empty())
    total.setSpace(AddressSpace::Global);
  return success();
}

LogicalResult RunningTotal::convert() {
  Additions additions(update.getParentOp());
  OpBuilder builder(store);
  Value start = buildStart(additions, builder), term;
  if (Value test = update.getCondition()) {
    auto choice = scf::IfOp::create(builder, loc, test.getType(),
                                    cloneExpression(builder, test), true, true);
    auto inside = OpBuilder::atBlockEnd(choice.thenBlock());
    scf::YieldOp::create(inside, loc, term = chain.buildTerm(inside));
    inside.setInsertionPointToEnd(choice.elseBlock());
    scf::YieldOp::create(inside, loc,
                         chain.buildNeutral(inside, term.getType()));
    choice.getResult(0).setType(term.getType());
    term = choice.getResult(0);
    update.getPredicate().dropAllReferences();
    update.getPredicate().getBlocks().clear();
  } else {
    term = chain.buildTerm(builder);
  }

  auto scanFor = [&](ArrayRef<InstructionOp> readers, StringRef suffix,
                     bool isExclusive) {
    VariableOp partial = additions.addTemporary(
        loc, total.getName() + suffix, total.getDtype(), AddressSpace::Private);
    Value value = chain.buildScan(builder, along, term, isExclusive);
    if (start)
      value = chain.combine(builder, start, value);
    StoreOp::create(builder, loc, chain.leave(builder, value), partial);
    for (InstructionOp reader : readers)
      reader.walk([&](LoadOp load) {
        if (load.getVariableOp() == total)
          load->setOperands(partial.getResult());
        if (load.getVariableOp() == partial)
          load.setLinear(false);
      });
    return partial;
  };
  if (!early.empty())
    scanFor(early, "_before", true);
  if (isKept || !late.empty())
    if (VariableOp after = scanFor(late, "_after", false);
        isKept && failed(addLastStore(additions, after)))
      return failure();
  store.erase();
  for (InstructionOp changed : llvm::concat<InstructionOp>(early, late))
    eraseUnusedExpressions(changed);
  eraseUnusedExpressions(update);
  eraseUnusedRules(update.getParentOp());
  if (!early.empty())
    moveAhead();

  bool isUnused =
      !isKept && llvm::all_of(total->getUsers(), [](Operation *user) {
        return isa<StoreOp>(user) &&
               llvm::hasSingleElement(user->getBlock()->getOps<StoreOp>());
      });
  for (InstructionOp user : outside) {
    if (!isUnused) {
      user.setPartial(true);
      continue;
    }
    user.getBody()->clear();
    eraseInstruction(user);
  }
  if (isUnused)
    eraseDeclaration(total);
  else
    attempt.changes.rebuilt.push_back(total);
  return success();
}

LogicalResult convertRunningTotal(ScanAttempt &attempt) {
  InstructionOp update = attempt.instruction;
  auto stores = update.getBody()->getOps<StoreOp>();
  if (!llvm::hasSingleElement(stores))
    return failure();
  StoreOp store = *stores.begin();
  SmallVector<LoadOp> loads = findOwnLoads(store);
  if (loads.empty() || store.getAtomic() ||
      isSubscriptedBy(
          {store, update, store.getVariableOp(), store.getIndices()},
          attempt.iname))
    return failure();
  size_t reads = 0;
  update.walk(
      [&](LoadOp load) { reads += load.getVariable() == store.getVariable(); });
  std::optional<UpdateChain> chain =
      UpdateChain::find(loads[0], store.getValue());
  if (!chain || reads > 1 || !haveSameElement(loads[0], store))
    return attempt.miss(
        store.getLoc(),
        "the old '" + nameOf(store.getVariable()) +
            "' does not go into just one sum, product, extremum "
            "or bitwise operation");
  RunningTotal total(attempt, store, loads[0], *chain);
  return success(succeeded(total.survey()) && succeeded(total.checkFlow()) &&
                 succeeded(total.convert()));
}

} // namespace mlir::loopy
