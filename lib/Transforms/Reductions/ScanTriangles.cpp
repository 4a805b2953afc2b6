// Turns a reduction whose terms grow with an iname into a scan of the new ones.
//
//   sum(j, x[j]) with 0 <= j < i
//   scan(sum, i, x[i - 1] if i > 0 else 0)

#include "LoopyDialect/Analysis/Collectives.h"
#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "ScanForms.h"

namespace mlir::loopy {

using isl::Answer;

namespace {
class Triangle {
public:
  Triangle(ScanAttempt &attempt, ReduceOp reduce)
      : attempt(attempt), reduce(reduce), iname(attempt.iname),
        within(attempt.instruction.getWithin()), own(reduce.getInames()),
        additions(attempt.instruction.getParentOp()), sets(additions.sets) {}

  LogicalResult check();
  LogicalResult convert();

private:
  LogicalResult miss(const Twine &why) {
    return attempt.miss(reduce.getLoc(), why);
  }
  LogicalResult checkTerm();
  LogicalResult checkReads();
  FailureOr<SmallVector<Value>> buildNewTerms(OpBuilder &builder);

  ScanAttempt &attempt;
  ReduceOp reduce;
  Value iname;
  SmallVector<Value> within, own;
  Additions additions;
  KernelSets &sets;
  /// The instances that evaluate it, and with their terms that none before had.
  isl::Set instances, fresh;
};
} // namespace

LogicalResult Triangle::checkTerm() {
  SmallVector<Value> varying = own;
  varying.push_back(iname);
  bool usesIname = llvm::is_contained(reduce.getTerms(), iname);
  for (Operation *root : expressionOps(reduce.getTerms()))
    root->walk([&](Operation *op) {
      usesIname |= llvm::is_contained(op->getOperands(), iname);
      auto inner = dyn_cast<ReduceOp>(op);
      if (!inner)
        return;
      SmallVector<Value> all = enclosingInames(inner);
      isl::Set around = sets.instances(all);
      llvm::append_range(all, inner.getInames());
      isl::Set points = sets.instances(all);
      usesIname |=
          isl::isSubset(around & isl::projectOut(points, sets.ids(varying)),
                        points) != Answer::Yes;
    });
  return usesIname ? miss("its terms depend on '" + nameOf(iname) + "'")
                   : success();
}

/// Each term must read the same whichever instance computes it.
LogicalResult Triangle::checkReads() {
  Execution execution(sets.getKernel());
  KernelSets &exact = execution.getSets();
  isl::Set same = sameIteration(exact, attempt.findOuterLoops(execution));
  for (const Access &read : execution.getAccesses().of(attempt.instruction)) {
    // A scalar's repeated reads are listed once, maybe outside the reduction.
    if (read.isWrite || (!reduce->isAncestor(read.op) &&
                         (!read.indices.empty() ||
                          llvm::none_of(VariableOp(read.variable)->getUsers(),
                                        [&](Operation *op) {
                                          return reduce->isAncestor(op) ||
                                                 isa<DomainOp>(op);
                                        }))))
      continue;
    auto changes = [&](const Access &write) {
      InstructionOp writer = write.instruction;
      return without(own, writer.getWithin()).size() < own.size() ||
             (writer.isWithin(iname) &&
              isl::isEmpty(execution.overlaps(write, read).set & same &
                           execution.before(read, 1, write, 0)) != Answer::Yes);
    };
    if (execution.anyWrite(read, changes))
      return miss("its terms read '" + VariableOp(read.variable).getName() +
                  "', which changes in the loop");
  }
  return success();
}

LogicalResult Triangle::check() {
  SmallVector<Value> all = within;
  llvm::append_range(all, own);
  instances = sets.instances(within) & sets.assumptions();
  bool isExact = true;
  for (auto [test, outcome] : conditionsAround(reduce)) {
    Condition condition = sets.condition(test);
    isExact &= condition.isExact;
    instances =
        instances & (outcome ? condition.whenTrue : condition.whenFalse);
  }
  isl::Set terms = sets.instances(all) & instances;
  auto before = [&](const isl::Set &set) {
    return isl::projectOut(sets.rename(set, iname, 1) &
                               isl::lt(sets.of(iname, 1), sets.of(iname)),
                           sets.id(iname, 1));
  };
  isl::Set seen = before(terms) & instances;
  fresh = isl::coalesce(terms - seen);
  if (isl::isEmpty(fresh & before(instances)) != Answer::No ||
      isl::isEmpty(seen & terms) != Answer::No)
    return failure();
  if (isl::isSubset(seen, terms) != Answer::Yes)
    return miss("an iteration of '" + nameOf(iname) +
                "' lacks terms that an earlier one has");
  if (!isExact)
    return miss("data decides which iterations compute it");
  if (CollectiveOpInterface(reduce).dependsOnOrder() &&
      (own.size() > 1 ||
       isl::isEmpty(fresh & sets.rename(seen, own, 1) &
                    earlierIteration(sets, own)) != Answer::Yes))
    return miss("it depends on its order, and the new terms are not the last");
  ReductionKind plain = withoutSegments(reduce.getKind());
  if (reduce->hasAttr(tiesByIndex) ||
      (reduce.getType(0).isIndex() && plain > ReductionKind::Product))
    return miss("a scan has no such kind");
  return success(succeeded(checkTerm()) && succeeded(checkReads()));
}

FailureOr<SmallVector<Value>> Triangle::buildNewTerms(OpBuilder &builder) {
  Location loc = reduce.getLoc();
  IRMapping copies;
  if (own.size() > 1 || constantSpan(sets, fresh, own[0]) != 1) {
    SmallVector<Value> inames;
    for (Value old : own)
      inames.push_back(additions.addIname(loc, nameOf(old) + "_new"));
    if (failed(additions.addDomain(loc, inames, within,
                                   substitute(sets, fresh, own, inames))))
      return failure();
    copies.map(own, inames);
    return SmallVector<Value>(builder.clone(*reduce, copies)->getResults());
  }

  isl::Set some = isl::projectOut(fresh, sets.id(own[0]));
  OpBuilder::InsertionGuard guard(builder);
  scf::IfOp choice;
  if (isl::isSubset(instances, some) != Answer::Yes) {
    Value test = buildMembership(builder, loc, some, instances);
    if (!test)
      return miss("its domain is too complex");
    choice = scf::IfOp::create(builder, loc, reduce.getResultTypes(), test,
                               true, true);
    builder.setInsertionPointToEnd(choice.elseBlock());
    scf::YieldOp::create(builder, loc,
                         CollectiveOpInterface(reduce).buildNeutral(
                             builder, loc, reduce.getResultTypes()));
    builder.setInsertionPointToEnd(choice.thenBlock());
  }
  Value position =
      buildFunction(builder, loc, leastValue(sets, fresh, own[0]), some);
  if (!position)
    return miss("its domain is too complex");
  copies.map(own[0], position);
  auto values = llvm::map_to_vector(reduce.getTerms(), [&](Value term) {
    return cloneExpression(builder, term, copies);
  });
  if (!choice)
    return values;
  scf::YieldOp::create(builder, loc, values);
  return SmallVector<Value>(choice.getResults());
}

LogicalResult Triangle::convert() {
  OpBuilder builder(reduce);
  FailureOr<SmallVector<Value>> terms = buildNewTerms(builder);
  if (failed(terms))
    return failure();
  auto scan =
      ScanOp::create(builder, reduce.getLoc(), reduce.getKind(), iname, *terms);
  scan.setIsUnsigned(reduce.getIsUnsigned());
  CollectiveOpInterface(reduce).copyDefinitionTo(scan);
  reduce->replaceAllUsesWith(scan);
  eraseUnusedExpressions(attempt.instruction);
  eraseUnusedRules(sets.getKernel());
  attempt.changes.regroupsReductions = true;
  sets.refresh();
  return eraseUnusedInames(sets, own);
}

LogicalResult convertTriangle(ScanAttempt &attempt) {
  SmallVector<ReduceOp> outermost;
  attempt.instruction.getBody()->walk<WalkOrder::PreOrder>(
      [&](ReduceOp reduce) {
        outermost.append(!reduce.getInames().empty(), reduce);
        return WalkResult::skip();
      });
  for (ReduceOp reduce : outermost)
    if (Triangle triangle(attempt, reduce); succeeded(triangle.check()))
      return triangle.convert();
  return failure();
}

} // namespace mlir::loopy
