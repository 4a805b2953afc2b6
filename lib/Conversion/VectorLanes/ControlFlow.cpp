// Widens blocks, conditions and loops. Control that is the same in all lanes
// stays as it is, and the rest becomes masks.

#include "Widener.h"

#include "LoopyDialect/Conversion/BoundsChecks.h"
#include "LoopyDialect/Conversion/WorkItemMarks.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cmath>

namespace mlir::loopy {

using namespace arith;

/// Guesses for the estimate: the trip count of a loop with unknown bounds, and
/// how much longer the slowest lane runs than the average one.
static constexpr double usualTrips = 16, divergence = 2;
/// The same for how often a guess about adjacent elements is wrong.
static constexpr double rarely = 0.125;

static bool isScalar(Type type) { return type.isIntOrIndexOrFloat(); }

static bool isFlat(MemRefType type) {
  return type.getRank() == 1 && type.getLayout().isIdentity() &&
         isScalar(type.getElementType()) && !type.getElementType().isInteger(1);
}

SmallVector<Value> Widener::choose(Value test,
                                   function_ref<SmallVector<Value>()> yes,
                                   function_ref<SmallVector<Value>()> no) {
  auto branch = [&](function_ref<SmallVector<Value>()> build, double share) {
    return [this, build, share](OpBuilder &at, Location loc) {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToEnd(at.getInsertionBlock());
      llvm::SaveAndRestore scalar(scalarWeight, scalarWeight * share),
          vector(vectorWeight, vectorWeight * share);
      SmallVector<Value> results = build();
      scf::YieldOp::create(b, loc, results);
    };
  };
  OpBuilder outer = b;
  return scf::IfOp::create(outer, b.getLoc(), test, branch(yes, 1),
                           branch(no, rarely))
      .getResults();
}

void Widener::widenUniformIf(scf::IfOp choice) {
  auto copy =
      scf::IfOp::create(b, TypeRange(), lanesOf(choice.getCondition()).first,
                        true, !choice.getElseRegion().empty());
  for (auto [from, to] : llvm::zip(choice->getRegions(), copy->getRegions())) {
    if (from.empty())
      continue;
    b.setInsertionPointToEnd(&to.front());
    widenBlock(from.front());
  }
  // Only now is it known which results are uniform.
  SmallVector<bool> isUniform;
  SmallVector<Type> types;
  for (OpResult result : choice.getResults()) {
    unsigned number = result.getResultNumber();
    isUniform.push_back(
        lanesOf(choice.thenYield().getOperand(number)).isUniform() &&
        lanesOf(choice.elseYield().getOperand(number)).isUniform());
    types.push_back(isUniform.back() ? result.getType()
                                     : wide(result.getType()));
  }
  b.setInsertionPointAfter(copy);
  auto typed = scf::IfOp::create(b, types, copy.getCondition(), false, false);
  for (auto [from, built, to] : llvm::zip(
           choice->getRegions(), copy->getRegions(), typed->getRegions())) {
    if (from.empty())
      continue;
    to.takeBody(built);
    b.setInsertionPointToEnd(&to.front());
    SmallVector<Value> results;
    for (auto [source, uniform] :
         llvm::zip(from.front().getTerminator()->getOperands(), isUniform))
      results.push_back(uniform ? lanesOf(source).first : vectorOf(source));
    scf::YieldOp::create(b, results);
  }
  copy.erase();
  b.setInsertionPointAfter(typed);
  for (auto [source, result, uniform] :
       llvm::zip(choice.getResults(), typed.getResults(), isUniform))
    values[source] = uniform ? Lanes{result} : Lanes::varying(result);
}

/// Whether `test` compares positions, as the guard at the edge of a tile does.
static bool isEdge(Value test) {
  if (auto both = test.getDefiningOp<AndIOp>())
    return isEdge(both.getLhs()) && isEdge(both.getRhs());
  auto comparison = test.getDefiningOp<CmpIOp>();
  return comparison && comparison.getLhs().getType().isIndex() &&
         comparison.getPredicate() != CmpIPredicate::eq;
}

/// Whether `op` is small enough to be built twice.
static bool isSmall(Operation *op) {
  int64_t left = 256;
  return !op->walk([&](Operation *) -> WalkResult {
              return success(--left > 0);
            }).wasInterrupted();
}

void Widener::widenVaryingIf(scf::IfOp choice) {
  Value test = vectorOf(choice.getCondition());
  auto branch = [&](Block &block, Value lanes) {
    llvm::SaveAndRestore narrowed(mask,
                                  whereActive(lanes, zeros(b.getI1Type())));
    auto run = [&] {
      widenBlock(block);
      return llvm::map_to_vector(block.getTerminator()->getOperands(),
                                 [&](Value v) { return vectorOf(v); });
    };
    constexpr int fewOps = 8;
    if (llvm::hasNItemsOrLess(block, fewOps) &&
        llvm::all_of(block, [](Operation &op) {
          return isPure(&op) && !op.getNumRegions() && !isIntegerDivision(&op);
        }))
      return run();
    charge(1, 2);
    return choose(
        vector::ReductionOp::create(b, vector::CombiningKind::OR, mask), run,
        [&] {
          return llvm::map_to_vector(choice.getResultTypes(),
                                     [&](Type type) { return zeros(type); });
        });
  };
  bool hasElse = !choice.getElseRegion().empty();
  llvm::SaveAndRestore half(scalarWeight, scalarWeight * (hasElse ? 0.5 : 1));
  // Masked loads are slow on some processors, which do not prefetch for them.
  if (!mask && !hasElse && isEdge(choice.getCondition()) && isSmall(choice)) {
    choose(
        vector::ReductionOp::create(b, vector::CombiningKind::AND, test),
        [&] {
          widenBlock(*choice.thenBlock());
          return SmallVector<Value>();
        },
        [&] { return branch(*choice.thenBlock(), test); });
    return;
  }
  SmallVector<Value> yes = branch(*choice.thenBlock(), test);
  if (!hasElse)
    return;
  SmallVector<Value> no =
      branch(*choice.elseBlock(),
             XOrIOp::create(b, test, splat(integer(b.getI1Type(), -1))));
  for (auto [source, x, y] : llvm::zip(choice.getResults(), yes, no))
    values[source] = Lanes::varying(SelectOp::create(b, test, x, y));
}

SmallVector<Value> Widener::copyLoop(scf::ForOp inner, Value begin, Value end,
                                     ValueRange initial, const Lanes *start,
                                     Value spans) {
  auto copy =
      scf::ForOp::create(b, begin, end, lanesOf(inner.getStep()).first, initial,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  copy->setDiscardableAttrs(inner->getDiscardableAttrDictionary());
  b.setInsertionPointToStart(copy.getBody());
  Value offset = copy.getInductionVar();
  llvm::SaveAndRestore narrowed(mask);
  if (spans) {
    mask = CmpIOp::create(b, CmpIPredicate::slt, splat(offset), spans);
    charge(0, registersOf(offset.getType()));
  }
  Lanes index = start ? *start : Lanes{offset};
  if (index.vector)
    index.vector = AddIOp::create(b, index.vector, splat(offset));
  else if (start)
    index.first = b.createOrFold<AddIOp>(index.first, offset);
  values[inner.getInductionVar()] = index;
  for (auto [source, vector] :
       llvm::zip(inner.getRegionIterArgs(), copy.getRegionIterArgs()))
    values[source] = Lanes::varying(vector);
  widenBlock(*inner.getBody());
  SmallVector<Value> next;
  for (auto [source, old] :
       llvm::zip(inner.getYieldedValues(), copy.getRegionIterArgs()))
    next.push_back(whereActive(vectorOf(source), old));
  scf::YieldOp::create(b, next);
  b.setInsertionPointAfter(copy);
  return copy.getResults();
}

/// Whether `loop` may be built twice, and be divided at any iteration.
static bool isDivisible(scf::ForOp loop) {
  // The blocks of a sum hold the loop of its terms.
  bool isOfBlocks = getConstantIntValue(loop.getStep()) > 1;
  int64_t loopsLeft = isOfBlocks;
  return (isOfBlocks || isOneInteger(loop.getStep())) && isSmall(loop) &&
         !loop.getBody()
              ->walk([&](Operation *op) -> WalkResult {
                return success(!isa<scf::ForOp>(op) || --loopsLeft >= 0);
              })
              .wasInterrupted();
}

static double estimateTrips(scf::ForOp loop) {
  if (loop->hasAttr(laterBlocksAttrName))
    return 0;
  if (std::optional<APInt> count = loop.getStaticTripCount())
    return count->roundToDouble();
  return std::ceil(usualTrips /
                   double(getConstantIntValue(loop.getStep()).value_or(1)));
}

void Widener::widenLoop(scf::ForOp inner) {
  Lanes lower = lanesOf(inner.getLowerBound()),
        upper = lanesOf(inner.getUpperBound());
  double trips = estimateTrips(inner);
  llvm::SaveAndRestore scalar(scalarWeight, scalarWeight * trips),
      vector(vectorWeight, vectorWeight * trips);
  SmallVector<Value> carried = llvm::map_to_vector(
      inner.getInitArgs(), [&](Value v) { return vectorOf(v); });
  if (lower.isUniform() && upper.isUniform()) {
    carried = copyLoop(inner, lower.first, upper.first, carried);
  } else {
    // The new loops count from each lane's lower bound. The first goes as far
    // as the shortest lane, and the second as far as the longest.
    Type type = b.getIndexType();
    Value spans = whereActive(
        SubIOp::create(b, vectorOf(upper), vectorOf(lower)), zeros(type));
    Value longest =
        vector::ReductionOp::create(b, vector::CombiningKind::MAXSI, spans);
    Value shortest = integer(type, 0);
    if (isDivisible(inner)) {
      Value zero = shortest;
      shortest = MaxSIOp::create(
          b, zero,
          vector::ReductionOp::create(b, vector::CombiningKind::MINSI,
                                      whereActive(spans, splat(longest))));
      carried = copyLoop(inner, zero, shortest, carried, &lower);
      if (Value step = lanesOf(inner.getStep()).first; !isOneInteger(step))
        shortest =
            MulIOp::create(b, CeilDivUIOp::create(b, shortest, step), step);
      scalarWeight = 0;
      vectorWeight *= divergence - 1;
    } else {
      vectorWeight *= divergence;
    }
    carried = copyLoop(inner, shortest, longest, carried, &lower, spans);
  }
  for (auto [source, vector] : llvm::zip(inner.getResults(), carried))
    values[source] = Lanes::varying(vector);
}

/// For calls, atomic updates and whatever else has no vector form.
void Widener::runLaneByLane(Operation *op) {
  SetVector<Value> used(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  isPossible &= llvm::none_of(used, [&](Value v) { return own.contains(v); });
  charge(8, 12.0 * width);
  Type type = b.getIndexType();
  auto turns = scf::ForOp::create(
      b, integer(type, 0), integer(type, width), integer(type, 1),
      llvm::map_to_vector(op->getResultTypes(),
                          [&](Type result) { return zeros(result); }),
      [](OpBuilder &, Location, Value, ValueRange) {});
  b.setInsertionPointToStart(turns.getBody());
  Value lane = turns.getInductionVar();
  auto skip = [&] {
    return llvm::to_vector_of<Value>(turns.getRegionIterArgs());
  };
  auto run = [&] {
    IRMapping scalars;
    for (Value value : used)
      scalars.map(value, laneOf(lanesOf(value), lane));
    SmallVector<Value> vectors = skip();
    for (auto [result, vector] :
         llvm::zip(b.clone(*op, scalars)->getResults(), vectors))
      vector = vector::InsertOp::create(b, result, vector, OpFoldResult(lane));
    return vectors;
  };
  scf::YieldOp::create(
      b, mask ? choose(laneOf(Lanes::varying(mask), lane), run, skip) : run());
  b.setInsertionPointAfter(turns);
  for (auto [source, vector] : llvm::zip(op->getResults(), turns.getResults()))
    values[source] = Lanes::varying(vector);
}

void Widener::widenOp(Operation *op) {
  b.setLoc(op->getLoc());
  auto isUniform = [&](Value value) { return lanesOf(value).isUniform(); };
  if (auto load = dyn_cast<memref::LoadOp>(op);
      load && isFlat(load.getMemRefType()))
    return widenLoad(load);
  if (auto store = dyn_cast<memref::StoreOp>(op);
      store && isFlat(store.getMemRefType()))
    return widenStore(store);
  if (auto choice = dyn_cast<scf::IfOp>(op))
    return isUniform(choice.getCondition()) ? widenUniformIf(choice)
           : op->hasAttr(boundsMark)        ? widenCheck(choice)
                                            : widenVaryingIf(choice);
  if (auto inner = dyn_cast<scf::ForOp>(op);
      inner && isUniform(inner.getStep()) && !inner.getUnsignedCmp() &&
      inner.getStep().getType().isIndex())
    return widenLoop(inner);
  if (op->getNumRegions() || !isMemoryEffectFree(op))
    return runLaneByLane(op);
  if (llvm::all_of(op->getOperands(), isUniform)) {
    Operation *copy = b.clone(*op);
    for (OpOperand &operand : copy->getOpOperands())
      operand.set(lanesOf(operand.get()).first);
    for (auto [source, result] :
         llvm::zip(op->getResults(), copy->getResults()))
      values[source] = {result};
    return;
  }
  if (op->hasTrait<OpTrait::Vectorizable>() && op->getNumResults() &&
      !isa<math::FPowIOp, math::IPowIOp>(op))
    return widenElementwise(op);
  runLaneByLane(op);
}

void Widener::widenBlock(Block &block) {
  for (Operation &op : block.without_terminator())
    widenOp(&op);
}

void Widener::build(Value begin, Value end, bool isWhole) {
  // A loop with vectors in it has been vectorized by its author.
  isPossible =
      loop.getNumResults() == 0 && isOneInteger(loop.getStep()) &&
      loop.getStep().getType().isIndex() && !loop.getUnsignedCmp() &&
      !loop.walk([](Operation *op) {
             return llvm::all_of(op->getResultTypes(), isScalar) &&
                            !isa<vector::VectorDialect>(op->getDialect())
                        ? WalkResult::advance()
                        : WalkResult::interrupt();
           })
           .wasInterrupted();
  if (!isPossible)
    return;
  b.setInsertionPointToEnd(&code);
  Type type = b.getIndexType();
  auto copy = scf::ForOp::create(b, begin, end, integer(type, width));
  b.setInsertionPointToStart(copy.getBody());
  Value first = copy.getInductionVar();
  std::optional<APInt> count = loop.getStaticTripCount();
  if (!isWhole)
    mask = firstLanes(b.createOrFold<SubIOp>(
        end, count && count->ult(width) ? begin : first));
  if (!isWhole && count && !count->isZero())
    scalarWeight = count->roundToDouble() /
                   double(llvm::alignTo(count->getZExtValue(), width));
  values[loop.getInductionVar()] = {first, integer(type, 1)};
  widenBlock(*loop.getBody());
}

double Widener::getSpeedup() const {
  return isPossible ? scalarCost / std::max(vectorCost, 1.0) : 0;
}

void Widener::insert() {
  for (auto [narrow, widened] : privateArrays)
    widened.getDefiningOp()->moveAfter(narrow.getDefiningOp());
  loop->getBlock()->getOperations().splice(loop->getIterator(),
                                           code.getOperations());
}

} // namespace mlir::loopy
