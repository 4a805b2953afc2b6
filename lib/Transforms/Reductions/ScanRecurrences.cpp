// Turns a store that builds on the one before it into a scan.
//
//   y[i] = y[i - 1] + x[i], from i = 1
//   y[i] = y[0] + scan(sum, i, x[i])
//
// If the first iteration computes something else, that is its term.

#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "ScanForms.h"
#include "UpdateChain.h"

namespace mlir::loopy {

using isl::Answer;

static isl::Set parametersOf(const isl::Set &set) {
  return isl::own(isl_set_params(set.copy()));
}

/// Replaces the conditionals around `op` by its branches.
static void takeBranchesOf(Operation *op) {
  while (auto choice = dyn_cast<scf::IfOp>(op->getParentOp())) {
    IRRewriter rewriter(choice);
    Operation *yield = op->getBlock()->getTerminator();
    rewriter.inlineBlockBefore(op->getBlock(), choice);
    rewriter.replaceOp(choice, yield->getOperands());
    rewriter.eraseOp(yield);
  }
}

/// The load that sees the previous instance's store in each of `later`, if no
/// other sees any.
static LoadOp findFormer(ScanAttempt &attempt, StoreOp store,
                         const isl::Set &instances, const isl::Set &later) {
  Execution execution(attempt.instruction.getParentOp());
  KernelSets &sets = execution.getSets();
  constexpr unsigned reader = Flow::reader;
  SmallVector<Value> within = attempt.instruction.getWithin();
  Value iname = attempt.iname;
  const Access &write = ScanAttempt::accessOf(execution, store);
  isl::Set readers = sets.rename(later, within, reader);
  isl::Set inRow = sameIteration(sets, without(within, iname), 0, reader);
  isl::Set earlier =
      instances & readers & inRow & earlierIteration(sets, iname, 0, reader);
  isl::Set previous =
      earlier - isl::projectOut(earlier & sets.rename(instances, iname, 1) &
                                    earlierIteration(sets, iname, 0, 1) &
                                    earlierIteration(sets, iname, 1, reader),
                                sets.id(iname, 1));
  LoadOp former;
  for (LoadOp load : findOwnLoads(store)) {
    Flow flow = execution.flowInto(ScanAttempt::accessOf(execution, load));
    isl::Set own = parametersOf(flow.from(&write)) & readers;
    if (isl::isEmpty(own & inRow) == Answer::Yes)
      continue;
    auto isElsewhere = [&](const Flow::Source &source) {
      return source.write != &write &&
             isl::isEmpty(source.pairs & readers) != Answer::Yes;
    };
    if (former || isl::isEqual(own, previous) != Answer::Yes ||
        isl::isEmpty(flow.initial & readers) != Answer::Yes ||
        llvm::any_of(flow.sources, isElsewhere)) {
      (void)attempt.miss(load.getLoc(), "it does not just build on what the "
                                        "previous iteration of '" +
                                            nameOf(iname) + "' stored");
      return {};
    }
    former = load;
  }
  return former;
}

/// Whether the element that `seed` reads stays as the first instance finds it.
static bool staysPut(ScanAttempt &attempt, LoadOp seed,
                     const isl::PwAff &first) {
  Execution execution(attempt.instruction.getParentOp());
  KernelSets &sets = execution.getSets();
  const Access &read = ScanAttempt::accessOf(execution, seed);
  SmallVector<Value> rows =
      without(attempt.instruction.getWithin(), attempt.iname);
  isl::Set since =
      sets.rename(isl::le(first, sets.of(attempt.iname)), rows, 1) &
      sameIteration(sets, attempt.findOuterLoops(execution));
  return !execution.anyWrite(read, [&](const Access &write) {
    return InstructionOp(write.instruction).isWithin(attempt.iname) &&
           isl::isEmpty(execution.conflicts(write, read).set & since) !=
               Answer::Yes;
  });
}

LogicalResult convertRecurrence(ScanAttempt &attempt) {
  InstructionOp instruction = attempt.instruction;
  Value iname = attempt.iname;
  auto stores = instruction.getBody()->getOps<StoreOp>();
  if (!llvm::hasSingleElement(stores) || (*stores.begin()).getAtomic() ||
      (*stores.begin()).getIndices().empty())
    return failure();
  StoreOp store = *stores.begin();
  Location loc = store.getLoc();
  KernelSets sets(instruction.getParentOp());
  Estimate evaluated = evaluatedInstances(sets, store);
  if (!evaluated.isExact)
    return attempt.miss(loc, "data decides which iterations store");
  isl::Set instances = evaluated.set & sets.assumptions();
  isl::PwAff first = leastValue(sets, instances, iname);
  isl::Set later = instances & isl::lt(first, sets.of(iname));
  LoadOp former = findFormer(attempt, store, instances, later);
  if (!former)
    return failure();
  if (!evaluatedInstances(sets, former).isExact)
    return attempt.miss(loc, "data decides which iterations store");

  // The original stays in a block apart, as the first instance computes it.
  Block original;
  OpBuilder builder(loc.getContext());
  builder.setInsertionPointToEnd(&original);
  Value whole = cloneExpression(builder, store.getValue());
  bool isFirstApart = former->getBlock() != store->getBlock();
  takeBranchesOf(former);
  std::optional<UpdateChain> chain =
      UpdateChain::find(former, store.getValue());
  if (!chain)
    return attempt.miss(former.getLoc(),
                        "the previous value does not go into one sum, product, "
                        "extremum or bitwise operation");

  builder.setInsertionPoint(store);
  Value result;
  LoadOp seed;
  if (isFirstApart) {
    Value test = buildMembership(builder, loc, instances - later, instances);
    if (!test)
      return attempt.miss(loc, "its domain is too complex");
    auto choice =
        scf::IfOp::create(builder, loc, test.getType(), test, true, true);
    auto inside = OpBuilder::atBlockEnd(choice.thenBlock());
    scf::YieldOp::create(inside, loc,
                         chain->enter(inside, cloneExpression(inside, whole)));
    inside.setInsertionPointToEnd(choice.elseBlock());
    Value term = chain->buildTerm(inside);
    scf::YieldOp::create(inside, loc, term);
    choice.getResult(0).setType(term.getType());
    result = chain->buildScan(builder, iname, choice.getResult(0));
  } else {
    Value start = buildFunction(builder, loc, first, instances);
    if (!start)
      return attempt.miss(loc, "its domain is too complex");
    IRMapping atFirst;
    atFirst.map(iname, start);
    seed = cloneExpression(builder, former, atFirst).getDefiningOp<LoadOp>();
    Value entered = chain->enter(builder, seed);
    result = chain->combine(
        builder, entered,
        chain->buildScan(builder, iname, chain->buildTerm(builder)));
  }
  store.getValueMutable().assign(chain->leave(builder, result));
  eraseUnusedExpressions(instruction);
  attempt.changes.rebuilt.push_back(store.getVariableOp());
  if (seed && !staysPut(attempt, seed, first))
    return attempt.miss(loc,
                        "the loop overwrites the element that it starts from");
  return success();
}

} // namespace mlir::loopy
