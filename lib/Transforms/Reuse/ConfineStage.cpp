// Gives an instruction that stages a temporary its domain, and keeps it within
// the arrays where it goes beyond what the kernel touched.

#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "Sites.h"
#include "Staging.h"
#include "mlir/IR/Matchers.h"

namespace mlir::loopy {

using isl::Answer;

/// Where `access` is within its array, or null if that is not affine.
static isl::Set withinBounds(KernelSets &sets, const Access &access) {
  if (access.isLinear)
    return {};
  Layout layout = VariableOp(access.variable).getLayout();
  isl::Set inside = sets.universe();
  for (auto [axis, index] : llvm::enumerate(access.indices)) {
    isl::PwAff subscript = sets.affine(index);
    inside = inside & isl::le(sets.constant(0), subscript);
    if (axis != 0 || !layout.unsized)
      inside = inside & isl::lt(subscript, sets.affine(layout.extents[axis],
                                                       layout.parameters));
  }
  return inside;
}

/// Tests at run time whether `access` is within its array.
static Value buildBoundsTest(OpBuilder &builder, const Access &access) {
  Location loc = access.op->getLoc();
  Layout layout = VariableOp(access.variable).getLayout();
  auto symbol = [&](unsigned position) {
    return buildIndexValue(builder, loc, layout.parameters[position]);
  };
  Value all;
  auto require = [&](arith::CmpIPredicate predicate, Value a, Value b) {
    Value test = arith::CmpIOp::create(builder, loc, predicate, a, b);
    all = all ? arith::AndIOp::create(builder, loc, all, test) : test;
  };
  for (auto [axis, index] : llvm::enumerate(access.indices)) {
    require(arith::CmpIPredicate::sge, cloneExpression(builder, index),
            arith::ConstantIndexOp::create(builder, loc, 0));
    if (axis == 0 && layout.unsized)
      continue;
    AffineExpr extent = access.isLinear ? layout.getSize(builder.getContext())
                                        : layout.extents[axis];
    require(arith::CmpIPredicate::slt, cloneExpression(builder, index),
            buildAffineExpr(builder, loc, extent, symbol));
  }
  return all;
}

/// Makes `op` give 0 unless `test`, which was built before it, holds.
static void guardExpression(Operation *op, Value test) {
  OpBuilder builder(op);
  Location loc = op->getLoc();
  Value result = op->getResult(0);
  auto choice = scf::IfOp::create(builder, loc, result.getType(), test,
                                  /*withElseRegion=*/true);
  result.replaceAllUsesWith(choice.getResult(0));
  op->moveBefore(choice.thenBlock(), choice.thenBlock()->end());
  builder.setInsertionPointAfter(op);
  scf::YieldOp::create(builder, loc, result);
  builder.setInsertionPointToStart(choice.elseBlock());
  scf::YieldOp::create(builder, loc,
                       buildConstant(builder, loc, result.getType(), 0));
}

static bool mayDivideByZero(Operation *op) {
  return isa<arith::FloorDivSIOp, arith::CeilDivSIOp, arith::DivSIOp,
             arith::DivUIOp, arith::RemSIOp, arith::RemUIOp, ModOp>(op) &&
         !matchPattern(op->getOperand(1), m_Constant());
}

namespace {

/// Keeps a stage from faulting at points that nothing needs.
struct Clipper {
  /// Removes from `points` those where `access` is out of bounds. Returns false
  /// if only a test at run time can tell them.
  bool clip(const Access &access) {
    isl::Set inside = withinBounds(sets, access);
    if (!inside)
      return false;
    Estimate evaluated = evaluatedInstances(sets, access.op);
    isl::Set outside = evaluated.set - inside;
    if (isl::isEmpty(outside & points & sets.assumptions()) == Answer::Yes)
      return true;
    if (access.op->getBlock() != stage.getBody())
      return false;
    // What the kernel itself did wrong stays, for the bounds check to report.
    if (isl::isEmpty(outside & certain & sets.assumptions()) != Answer::No)
      points = isl::coalesce(points & inside);
    return true;
  }

  /// The ops that need a test at run time, inner ones first.
  FailureOr<SmallVector<Access>> findHazards() {
    SmallVector<Access> hazards;
    for (Access &access : collectAccesses(stage, sets)) {
      if (access.indices.empty())
        continue;
      if (footprint.dependsOnData() && access.variable.getUnsized())
        return emitError(access.op->getLoc())
               << "cannot access '" << access.variable.getName()
               << "' ahead of a condition on data, since its extent is not "
                  "known";
      if (!clip(access))
        hazards.push_back(access);
    }
    stage.walk([&](Operation *op) {
      if (mayDivideByZero(op))
        hazards.push_back({op, stage});
    });
    return hazards;
  }

  void guard(const Access &hazard) {
    auto buildTest = [&](OpBuilder &builder) {
      if (hazard.variable)
        return buildBoundsTest(builder, hazard);
      Value divisor = cloneExpression(builder, hazard.op->getOperand(1));
      return convert(builder, hazard.op->getLoc(), divisor, divisor.getType(),
                     builder.getI1Type());
    };
    if (hazard.isWrite)
      return addPredicate(stage, buildTest);
    OpBuilder builder(hazard.op);
    guardExpression(hazard.op, buildTest(builder));
  }

  LogicalResult run() {
    ExpandedView view(sets);
    if (failed(view.add(stage)))
      return failure();
    FailureOr<SmallVector<Access>> hazards = findHazards();
    if (failed(hazards) || hazards->empty())
      return hazards;
    // The tests must go into the stage's own ops.
    view.close();
    if (failed(expandRuleUses(stage)) || failed(hazards = findHazards()))
      return failure();
    for (const Access &hazard : *hazards)
      guard(hazard);
    return success();
  }

  KernelSets &sets;
  const Footprint &footprint;
  InstructionOp stage;
  isl::Set points, certain;
};

} // namespace

LogicalResult confineStage(KernelSets &sets, const Footprint &footprint,
                           InstructionOp stage, ValueRange inames) {
  Clipper clipper = {sets, footprint, stage, footprint.pointsOf(inames)};
  if (footprint.isSpeculative()) {
    clipper.certain = footprint.certainPointsOf(inames);
    if (failed(clipper.run()))
      return failure();
  }
  SmallVector<Value> fresh, old(footprint.getOuter());
  for (Value iname : inames)
    (sets.domainOf(iname) ? old : fresh).push_back(iname);
  isl::Set known = sets.instances(old) & sets.assumptions();
  Location loc = stage.getLoc();
  if (fresh.size() < inames.size() &&
      isl::isSubset(clipper.points & sets.assumptions(), known) != Answer::Yes)
    return emitError(sets.getKernel().getLoc())
           << "the domain of "
           << quotedNames(ArrayRef(old).drop_front(footprint.getOuter().size()))
           << " does not hold all points that must be computed";

  isl::Set rest = isl::coalesce(isl::gist(clipper.points, known));
  bool isBuilt = bool(rest);
  if (isBuilt && !fresh.empty()) {
    OpBuilder builder = declarationBuilder(sets.getKernel());
    isBuilt = bool(sets.createDomain(builder, loc, fresh, rest));
  } else if (isBuilt && isl::isSubset(known, rest) != Answer::Yes) {
    addPredicate(stage, [&](OpBuilder &builder) {
      Value test = buildMembership(builder, loc, rest, known);
      isBuilt = bool(test);
      return test ? test : buildConstant(builder, loc, builder.getI1Type(), 0);
    });
  }
  if (!isBuilt)
    return emitError(loc) << "isl gave up on the domain of instruction '"
                          << stage.getName() << "'";
  return success();
}

} // namespace mlir::loopy
