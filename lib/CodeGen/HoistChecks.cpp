// Checks a loop's range once. A subscript that is linear in a loop's variable
// is within its extent throughout if it is in the first and the last iteration:
//
//   if (0 <= first < n && 0 <= last - 1 < n)
//     for k in [first, last): ... x[k] ...
//   else
//     for k in [first, last): ... if (0 <= k < n) x[k] ...
//
// In a rectangular nest the test moves further out, and takes all corners.

#include "LoopyDialect/Conversion/BoundsChecks.h"
#include "LoopyDialect/Conversion/IndexPolynomial.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/MapVector.h"

#include <set>

namespace mlir::loopy {
namespace {

/// A second version of a longer loop costs more time to compile than it saves.
constexpr int64_t maxLoopOps = 4000;
constexpr size_t maxCorners = 16;
constexpr unsigned maxDepth = 32;
/// With longer steps, a subscript could wrap around and end within bounds.
constexpr int64_t maxStep = int64_t(1) << 31;

/// What must hold before a loop for one comparison in it to be true throughout.
struct Precondition {
  arith::CmpIOp comparison;
  /// These lie within the extent.
  std::set<IndexPolynomial> corners;
  /// These are less than `maxStep` in magnitude.
  std::set<IndexPolynomial> steps;
};

class Hoister {
public:
  /// Finds the outermost loop before which `comparison` can be decided.
  void plan(arith::CmpIOp comparison);
  void run(Operation *root);

private:
  bool canVersion(scf::ForOp loop);
  /// Replaces the variable of `loop` in `condition` by its ends.
  LogicalResult eliminate(scf::ForOp loop, Precondition &condition);
  Value buildTest(OpBuilder &b, Location loc,
                  ArrayRef<Precondition> conditions);

  IndexPolynomials polynomials;
  DenseMap<Operation *, bool> versionable;
  DenseMap<Operation *, SmallVector<Precondition, 2>> planned;
};

} // namespace

/// Moves what computes `value` in front of `loop`, if that is possible.
static bool makeInvariant(Value value, scf::ForOp loop, unsigned depth = 0) {
  if (isDefinedOutside(value, loop))
    return true;
  Operation *op = value.getDefiningOp();
  if (!op || depth == maxDepth || op->getNumRegions() || !isPure(op) ||
      op->hasAttr(boundsMark) ||
      !llvm::all_of(op->getOperands(), [&](Value operand) {
        return makeInvariant(operand, loop, depth + 1);
      }))
    return false;
  op->moveBefore(loop);
  return true;
}

/// Work-items that take different versions must not wait for one another.
bool Hoister::canVersion(scf::ForOp loop) {
  auto [entry, isNew] = versionable.try_emplace(loop);
  int64_t left = maxLoopOps;
  if (isNew)
    entry->second =
        loop.getStep().getType().isIndex() && !loop.getUnsignedCmp() &&
        !loop.walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
               return success(--left > 0 &&
                              !isa<gpu::GPUDialect>(op->getDialect()) &&
                              !isa<scf::ParallelOp, memref::AllocOp>(op));
             })
             .wasInterrupted();
  return entry->second;
}

/// `base + slope * point`, unless a coefficient overflows.
static std::optional<IndexPolynomial> evaluate(IndexPolynomial base,
                                               const IndexPolynomial &slope,
                                               const IndexPolynomial &point) {
  for (const auto &[left, a] : slope)
    for (const auto &[right, b] : point) {
      IndexMonomial term;
      std::merge(left.begin(), left.end(), right.begin(), right.end(),
                 std::back_inserter(term));
      int64_t product = 0, &sum = base[term];
      if (llvm::MulOverflow(a, b, product) ||
          llvm::AddOverflow(sum, product, sum))
        return std::nullopt;
      if (sum == 0)
        base.erase(term);
    }
  return base;
}

LogicalResult Hoister::eliminate(scf::ForOp loop, Precondition &condition) {
  auto isInvariant = [&](const IndexMonomial &term) {
    return llvm::all_of(term, [&](unsigned factor) {
      return makeInvariant(polynomials.getFactor(factor), loop);
    });
  };
  IndexPolynomial one = {{{}, 1}};
  IndexPolynomial first = polynomials.expand(loop.getLowerBound());
  std::optional<IndexPolynomial> last =
      evaluate(polynomials.expand(loop.getUpperBound()), one, {{{}, -1}});
  unsigned variable =
      polynomials.expand(loop.getInductionVar()).begin()->first[0];
  if (!last || !makeInvariant(condition.comparison.getRhs(), loop))
    return failure();
  for (const IndexPolynomial &step : condition.steps)
    if (!llvm::all_of(llvm::make_first_range(step), isInvariant))
      return failure();

  Precondition result = {condition.comparison, {}, condition.steps};
  for (const IndexPolynomial &corner : condition.corners) {
    IndexPolynomial base, slope;
    for (const auto &[whole, coefficient] : corner) {
      IndexMonomial term = whole;
      auto at = llvm::find(term, variable);
      bool varies = at != term.end();
      if (varies)
        term.erase(at);
      if (!isInvariant(term))
        return failure();
      (varies ? slope : base)[term] = coefficient;
    }
    for (const IndexPolynomial &end : {first, *last}) {
      std::optional<IndexPolynomial> value = evaluate(base, slope, end);
      if (!value)
        return failure();
      result.corners.insert(*value);
    }
    if (!slope.empty())
      result.steps.insert(slope);
  }
  if (result.corners.size() > maxCorners)
    return failure();
  condition = std::move(result);
  return success();
}

void Hoister::plan(arith::CmpIOp comparison) {
  Precondition condition = {comparison,
                            {polynomials.expand(comparison.getLhs())}};
  scf::ForOp chosen;
  // What decides whether the comparison is reached. If that varies, a corner
  // may be one that never is, and the whole nest would take the slow version.
  SmallVector<Value> controls;
  for (Operation *around = comparison->getParentOp();
       isa<scf::IfOp, scf::ForOp>(around); around = around->getParentOp()) {
    auto loop = dyn_cast<scf::ForOp>(around);
    if (!loop) {
      controls.push_back(around->getOperand(0));
      continue;
    }
    auto isInvariant = [&](Value value) { return makeInvariant(value, loop); };
    if (!canVersion(loop) || (chosen && !llvm::all_of(controls, isInvariant)) ||
        failed(eliminate(loop, condition)))
      break;
    chosen = loop;
    llvm::append_values(controls, loop.getLowerBound(), loop.getUpperBound());
    if (!matchPattern(loop.getStep(), m_One()))
      break;
  }
  if (chosen)
    planned[chosen].push_back(std::move(condition));
}

Value Hoister::buildTest(OpBuilder &b, Location loc,
                         ArrayRef<Precondition> conditions) {
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(b, loc, value);
  };
  // Of the values that differ by a constant, the least and the greatest do.
  llvm::MapVector<Value, std::map<IndexPolynomial, std::set<int64_t>>> offsets;
  Value stepLimit = constant(2 * maxStep);
  auto require = [&](IndexPolynomial value, int64_t shift, Value limit) {
    int64_t offset = int64_t(uint64_t(value[{}]) + shift);
    value.erase(IndexMonomial());
    offsets[limit][value].insert(offset);
  };
  for (Precondition condition : conditions) {
    for (const IndexPolynomial &corner : condition.corners)
      require(corner, 0, condition.comparison.getRhs());
    for (const IndexPolynomial &step : condition.steps)
      require(step, maxStep, stepLimit);
  }
  Value all = arith::ConstantOp::create(b, loc, b.getBoolAttr(true));
  for (auto &[limit, values] : offsets)
    for (auto &[varying, constants] : values) {
      Value base = polynomials.create(b, loc, varying);
      for (int64_t offset : std::set{*constants.begin(), *constants.rbegin()})
        all = b.createOrFold<arith::AndIOp>(
            loc,
            b.createOrFold<arith::CmpIOp>(
                loc, arith::CmpIPredicate::ult,
                b.createOrFold<arith::AddIOp>(loc, base, constant(offset)),
                limit),
            all);
    }
  return all;
}

/// Folds what depends on `values`, which have become constants.
static void propagate(SmallVector<Value> values, RewriterBase &rewriter) {
  while (!values.empty()) {
    Value value = values.pop_back_val();
    SetVector<Operation *> users(value.user_begin(), value.user_end());
    for (Operation *user : users) {
      rewriter.setInsertionPoint(user);
      SmallVector<Value> folded;
      if (user->use_empty() || user->getNumRegions() || !isPure(user) ||
          failed(rewriter.tryFold(user, folded)) || folded.empty())
        continue;
      rewriter.replaceAllOpUsesWith(user, folded);
      llvm::append_range(values, folded);
    }
  }
}

static void simplify(Operation *root, RewriterBase &rewriter) {
  root->walk([&](scf::IfOp choice) {
    if (choice == root || !matchPattern(choice.getCondition(), m_One()))
      return;
    scf::YieldOp yield = choice.thenYield();
    rewriter.inlineBlockBefore(choice.thenBlock(), choice);
    rewriter.replaceOp(choice, yield.getOperands());
    rewriter.eraseOp(yield);
  });
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != root && isOpTriviallyDead(op))
      rewriter.eraseOp(op);
  });
}

void Hoister::run(Operation *root) {
  SmallVector<scf::ForOp> loops;
  root->walk<WalkOrder::PreOrder>([&](scf::ForOp loop) {
    if (planned.contains(loop))
      loops.push_back(loop);
  });
  IRRewriter b(root->getContext());
  SmallVector<Value> decided;
  SetVector<Operation *> functions;
  for (scf::ForOp loop : loops) {
    b.setInsertionPoint(loop);
    // A name would pass from the loop to each value of the test.
    auto named = dyn_cast<NameLoc>(loop.getLoc());
    Location loc = named ? named.getChildLoc() : loop.getLoc();
    Value yes = arith::ConstantOp::create(b, loc, b.getBoolAttr(true));
    auto choice =
        scf::IfOp::create(b, loc, loop.getResultTypes(),
                          buildTest(b, loc, planned[loop]), true, true);
    choice->setAttr(boundsMark, b.getUnitAttr());
    b.replaceAllOpUsesWith(loop, choice.getResults());
    b.setInsertionPointToEnd(choice.elseBlock());
    scf::YieldOp::create(b, loc, b.clone(*loop)->getResults());
    b.setInsertionPointToEnd(choice.thenBlock());
    loop->moveBefore(scf::YieldOp::create(b, loc, loop.getResults()));
    for (Precondition &condition : planned[loop])
      condition.comparison.replaceAllUsesWith(yes);
    decided.push_back(yes);
    functions.insert(loop->getParentOfType<FunctionOpInterface>());
  }
  propagate(decided, b);
  for (Operation *function : functions)
    simplify(function, b);
}

void hoistBoundsChecks(Operation *root) {
  SmallVector<arith::CmpIOp> comparisons;
  root->walk([&](arith::CmpIOp comparison) {
    if (comparison->hasAttr(boundsMark))
      comparisons.push_back(comparison);
  });
  Hoister hoister;
  for (arith::CmpIOp comparison : comparisons)
    hoister.plan(comparison);
  if (!comparisons.empty())
    hoister.run(root);
}

} // namespace mlir::loopy
