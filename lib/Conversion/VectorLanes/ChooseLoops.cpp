// Chooses the loops whose iterations become the lanes of vectors, and the
// number of lanes.

#include "Independence.h"
#include "Widener.h"

#include "LoopyDialect/Conversion/WorkItemMarks.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::loopy {
namespace {

/// What the lanes' private arrays may add to the stack of one function.
constexpr int64_t maxStackBytes = 256 * 1024;
constexpr int64_t maxLanes = 64, longAxis = 256;
/// The estimated gain that is worth it, and the one that ends the search.
constexpr double leastSpeedup = 1.1, goodSpeedup = 3;

/// The trip counts of the innermost loops that LLVM would unroll before it
/// thinks of vectorizing them.
constexpr int64_t fewestTrips = 4, mostTrips = 64;
/// LLVM is not given a loop much longer than this, as it would take too long.
constexpr int64_t longBody = 4000;

bool isLocalAxis(Operation *op) {
  return isa<scf::ForOp>(op) && op->hasAttr(localAxisAttrName);
}

/// What is left of the stack of each function, or of each loop over groups,
/// which becomes one.
class StackBudget {
public:
  bool allows(scf::ForOp loop, const Widener &widener) {
    return usedAround(loop) + widener.getStackBytes() <= maxStackBytes;
  }
  void insert(scf::ForOp loop, Widener &widener) {
    usedAround(loop) += widener.getStackBytes();
    widener.insert();
  }

private:
  int64_t &usedAround(scf::ForOp loop) {
    return used[loop->getParentOfType<scf::ParallelOp>()];
  }

  DenseMap<Operation *, int64_t> used;
};

struct Survey {
  explicit Survey(scf::ForOp loop) {
    if (std::optional<APInt> count = loop.getStaticTripCount())
      trips = count->getLimitedValue(INT32_MAX);
    loop.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!op->hasAttr(laterBlocksAttrName)) {
        visit(op);
        return WalkResult::advance();
      }
      int64_t usualWork = work;
      op->walk([&](Operation *inner) { visit(inner); });
      work = usualWork;
      return WalkResult::skip();
    });
  }

  void visit(Operation *op) {
    hasInnerLoop |= isa<scf::ForOp>(op) && !isLocalAxis(op);
    hasWhile |= isa<scf::WhileOp>(op);
    takesAddress |= isa<memref::ExtractAlignedPointerAsIndexOp>(op);
    hasFunctions |=
        isa<math::MathDialect>(op->getDialect()) &&
        !isa<math::AbsFOp, math::AbsIOp, math::SqrtOp, math::RsqrtOp,
             math::FloorOp, math::CeilOp, math::FmaOp>(op);
    for (Value operand : op->getOperands())
      if (auto array = operand.getDefiningOp<memref::AllocaOp>();
          array && array->hasAttr(perWorkItemAttrName))
        perWorkItem.insert(array);
    Type type = isa<memref::StoreOp>(op) ? op->getOperand(0).getType()
                : op->getNumResults()    ? op->getResult(0).getType()
                                         : Type();
    if (!type || !type.isIntOrFloat())
      return;
    ++work;
    unsigned &bits = isa<FloatType>(type) ? widestFloat : widestInteger;
    bits = std::max(bits, type.getIntOrFloatBitWidth());
  }

  /// How many of the loop's widest numbers a register holds.
  int64_t getLanes(const VectorUnit &unit) const {
    if (hasWhile || takesAddress)
      return 1;
    return unit.bits /
           (widestFloat ? std::max(widestFloat, 32U) : widestInteger);
  }

  /// A short inner loop waits for its own results, so it gets the lanes of
  /// several registers. So does a long axis, whose loads then precede the
  /// stores: a load waits for an earlier store that overlaps it modulo the page
  /// size.
  int64_t chooseWidth(const VectorUnit &unit) const {
    int64_t width = getLanes(unit);
    constexpr int64_t maxInterleavedWork = 128;
    for (int64_t copies = 2;
         (hasInnerLoop || trips >= longAxis) && width > 1 && copies <= 4 &&
         copies * work <= maxInterleavedWork && trips &&
         *trips % (2 * width) == 0;
         copies *= 2)
      width *= 2;
    return std::min<int64_t>(
        {width, maxLanes, int64_t(llvm::PowerOf2Ceil(trips.value_or(width)))});
  }

  std::optional<int64_t> trips;
  unsigned widestInteger = 8, widestFloat = 0;
  int64_t work = 0;
  bool hasInnerLoop = false, hasWhile = false;
  /// An external function could not find its elements among those of the lanes.
  bool takesAddress = false;
  /// Whether it has math functions that are no instruction.
  bool hasFunctions = false;
  DenseSet<Value> perWorkItem;
};

/// The local axis just around `loop`, if that holds no other loop.
scf::ForOp outerAxisOf(scf::ForOp loop) {
  Operation *outer = loop->getParentOp();
  bool isAlone =
      isLocalAxis(outer) && llvm::all_of(*loop->getBlock(), [&](Operation &op) {
        return &op == loop || !op.getNumRegions();
      });
  return isAlone ? cast<scf::ForOp>(outer) : nullptr;
}

void vectorizeAxes(scf::ForOp innermost, const VectorUnit &unit,
                   StackBudget &stack) {
  std::unique_ptr<Widener> best;
  scf::ForOp chosen;
  double speedup = leastSpeedup;
  for (scf::ForOp loop = innermost; loop && speedup < goodSpeedup;
       loop = outerAxisOf(loop)) {
    Survey survey(loop);
    int64_t width = survey.chooseWidth(unit);
    if (width < 2)
      continue;
    auto attempt =
        std::make_unique<Widener>(loop, width, unit, survey.perWorkItem);
    attempt->build(loop.getLowerBound(), loop.getUpperBound(),
                   survey.trips && *survey.trips % width == 0);
    if (attempt->getSpeedup() > speedup && stack.allows(loop, *attempt)) {
      speedup = attempt->getSpeedup();
      best = std::move(attempt);
      chosen = loop;
    }
  }
  if (!best)
    return;
  stack.insert(chosen, *best);
  chosen.erase();
}

void vectorizeWorkItems(func::FuncOp function, const VectorUnit &unit,
                        StackBudget &stack) {
  // A loop is visited just after the last one in it.
  SmallVector<scf::ForOp> innermost;
  function.walk([&](scf::ForOp loop) {
    if (isLocalAxis(loop) &&
        (innermost.empty() || !loop->isAncestor(innermost.back())))
      innermost.push_back(loop);
  });
  for (scf::ForOp loop : innermost)
    vectorizeAxes(loop, unit, stack);
}

/// Runs as many iterations of `loop` as fill vectors of `width` lanes in a loop
/// before it, if that pays. The rest stay.
LogicalResult peelVectors(scf::ForOp loop, int64_t width,
                          const VectorUnit &unit, const DenseSet<Value> &own,
                          StackBudget &stack) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Value begin = loop.getLowerBound();
  Value span = b.createOrFold<arith::MaxSIOp>(
      b.createOrFold<arith::SubIOp>(loop.getUpperBound(), begin),
      arith::ConstantIndexOp::create(b, 0));
  Value end = b.createOrFold<arith::AddIOp>(
      begin, b.createOrFold<arith::AndIOp>(
                 span, arith::ConstantIndexOp::create(b, -width)));
  Widener widener(loop, width, unit, own);
  widener.build(begin, end, /*isWhole=*/true);
  // The user did not ask for this, so most accesses must be adjacent.
  double worthwhile = std::clamp(width / 2.0, leastSpeedup, goodSpeedup);
  if (widener.getSpeedup() < worthwhile || !stack.allows(loop, widener))
    return failure();
  stack.insert(loop, widener);
  loop.setLowerBound(end);
  return success();
}

/// Vectorizes a loop that LLVM would not: a short one, or one around loops that
/// carry a dependence. Tells whether either of them vectorizes it.
bool vectorizeSequential(scf::ForOp loop, const VectorUnit &unit, bool fastMath,
                         StackBudget &stack) {
  Survey survey(loop);
  if (!loop.getStep().getType().isIndex() ||
      survey.trips.value_or(fewestTrips) < fewestTrips ||
      (survey.hasFunctions && !fastMath) || loop->hasAttr("loop_annotation"))
    return false;
  std::optional<DenseSet<Value>> own = proveIndependent(loop);
  if (!own)
    return false;
  if (!survey.hasInnerLoop && !survey.hasFunctions && survey.work <= longBody &&
      (!survey.trips || survey.trips > mostTrips))
    return true;

  int64_t left = survey.trips.value_or(maxLanes);
  int64_t width = std::min<int64_t>(survey.chooseWidth(unit),
                                    llvm::bit_floor<uint64_t>(left));
  if (width < 2 || failed(peelVectors(loop, width, unit, *own, stack)))
    return false;
  // Narrower vectors take the rest. A masked store would stall the next load.
  for (left %= width; left >= 2; left %= width) {
    width = llvm::bit_floor<uint64_t>(left);
    if (failed(peelVectors(loop, width, unit, *own, stack)))
      break;
  }
  if (survey.trips && left == 0)
    loop.erase();
  return true;
}

} // namespace

void vectorizeLoops(ModuleOp module, const VectorUnit &unit, bool fastMath) {
  for (auto function : module.getOps<func::FuncOp>()) {
    StackBudget stack;
    vectorizeWorkItems(function, unit, stack);
    DenseSet<Operation *> aroundVectors;
    function.walk([&](Operation *op) {
      Operation *parent = op->getParentOp();
      auto loop = dyn_cast<scf::ForOp>(op);
      if (aroundVectors.erase(op) ||
          llvm::any_of(op->getOperandTypes(), llvm::IsaPred<VectorType>) ||
          (loop && vectorizeSequential(loop, unit, fastMath, stack)))
        aroundVectors.insert(parent);
    });
  }
}

} // namespace mlir::loopy
