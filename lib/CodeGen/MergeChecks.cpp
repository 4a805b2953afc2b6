// Puts a row of accesses such as `x[p, 0]`, `x[p, 1]`, ... under one check, and
// a row of instructions under their one predicate. A branch for each would cut
// long straight code into pieces, which is slow to compile and to run.

#include "LoopyDialect/Conversion/BoundsChecks.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::loopy {

/// Whether two values are computed in the same way from the same ones.
static bool areSame(Value a, Value b, unsigned depth = 0) {
  constexpr unsigned maxDepth = 8;
  Operation *x = a.getDefiningOp(), *y = b.getDefiningOp();
  if (a == b || !x || !y || depth == maxDepth)
    return a == b;
  return x->getNumResults() == 1 && !x->getNumRegions() &&
         isMemoryEffectFree(x) &&
         OperationEquivalence::isEquivalentTo(
             x, y,
             [&](Value left, Value right) {
               return success(areSame(left, right, depth + 1));
             },
             nullptr, OperationEquivalence::IgnoreLocations);
}

static bool isCheck(Operation *op) {
  auto choice = dyn_cast<scf::IfOp>(op);
  return choice && op->hasAttr(boundsMark) &&
         isa<cf::AssertOp>(choice.elseBlock()->front());
}

/// Joins the branches of `block` that follow each other and have one condition.
static void mergeGuards(Block *block) {
  scf::IfOp last;
  SmallVector<Operation *> between;
  for (Operation &op : llvm::make_early_inc_range(*block)) {
    if (!op.getNumRegions() && isMemoryEffectFree(&op)) {
      between.push_back(&op);
      continue;
    }
    auto guard = dyn_cast<scf::IfOp>(op);
    if (guard && (guard.elseBlock() || !guard->getAttrs().empty()))
      guard = nullptr;
    if (guard && last && areSame(last.getCondition(), guard.getCondition())) {
      for (Operation *pure : between)
        pure->moveBefore(last);
      last.thenYield().erase();
      auto &body = last.thenBlock()->getOperations();
      body.splice(body.end(), guard.thenBlock()->getOperations());
      guard.erase();
    } else {
      last = guard;
    }
    between.clear();
  }
}

/// Whether `op` reads, computes or writes one float, which no proof relies on.
static bool handlesFloat(Operation *op) {
  if (auto store = dyn_cast<memref::StoreOp>(op))
    return isa<FloatType>(store.getValue().getType());
  return op->getNumResults() == 1 && isa<FloatType>(op->getResultTypes()[0]) &&
         (isa<memref::LoadOp>(op) ||
          isa<arith::ArithDialect>(op->getDialect()));
}

namespace {

/// The checks that are going to become one, in the place of the first.
class Row {
public:
  void visit(Operation *op);
  void finish();

private:
  /// Whether `op` may run before the whole row.
  bool canPrecede(Operation *op) const;

  /// Lets `op` be part of the row, unless no other check follows.
  void add(Operation *op);

  /// The checks, and the work on floats between them, which a failure skips.
  SetVector<Operation *> checks;
  DenseSet<Value> arrays;
  /// What stands after the last check.
  SmallVector<Operation *> pending;
};

} // namespace

bool Row::canPrecede(Operation *op) const {
  auto load = dyn_cast<memref::LoadOp>(op);
  return !op->getNumRegions() &&
         (load ? !arrays.contains(load.getMemRef()) : isMemoryEffectFree(op)) &&
         llvm::none_of(op->getOperands(), [&](Value operand) {
           return checks.contains(operand.getDefiningOp());
         });
}

void Row::add(Operation *op) {
  checks.insert(op);
  if (isa<memref::LoadOp>(op))
    return;
  op->walk([&](Operation *access) {
    for (Value operand : access->getOperands())
      if (isa<MemRefType>(operand.getType()))
        arrays.insert(operand);
  });
}

void Row::visit(Operation *op) {
  if (!isCheck(op)) {
    if (!checks.empty() && canPrecede(op))
      pending.push_back(op);
    else if (!checks.empty() && handlesFloat(op))
      add(op);
    else
      finish();
    return;
  }
  if (!checks.empty() && !areSame(checks[0]->getOperand(0), op->getOperand(0)))
    finish();
  for (Operation *between : std::exchange(pending, {}))
    between->moveBefore(checks[0]);
  add(op);
}

void Row::finish() {
  pending.clear();
  arrays.clear();
  auto row = checks.takeVector();
  while (!row.empty() && !isCheck(row.back()))
    row.pop_back();
  if (row.size() < 2)
    return;
  OpBuilder b(row[0]);
  Location loc = row[0]->getLoc();
  SmallVector<Value> results, values, zeros;
  DenseSet<Operation *> members(row.begin(), row.end());
  auto isOutside = [&](OpOperand &use) {
    return !members.contains(
        row[0]->getBlock()->findAncestorOpInBlock(*use.getOwner()));
  };
  for (Operation *op : row) {
    auto check = dyn_cast<scf::IfOp>(op);
    for (OpResult result : op->getResults()) {
      if (llvm::none_of(result.getUses(), isOutside))
        continue;
      unsigned number = result.getResultNumber();
      results.push_back(result);
      values.push_back(check ? check.thenYield().getOperand(number) : result);
      zeros.push_back(check ? check.elseYield().getOperand(number)
                            : arith::ConstantOp::create(
                                  b, loc, b.getZeroAttr(result.getType())));
    }
  }
  auto merged = scf::IfOp::create(b, loc, ValueRange(results).getTypes(),
                                  row[0]->getOperand(0), true, true);
  merged->setAttr(boundsMark, b.getUnitAttr());
  for (auto [result, outer] : llvm::zip(results, merged.getResults()))
    result.replaceUsesWithIf(outer, isOutside);
  Block *yes = merged.thenBlock(), *no = merged.elseBlock();
  cast<scf::IfOp>(row[0]).elseBlock()->front().moveBefore(no, no->end());
  for (const auto &[block, yielded] : {std::pair(yes, values), {no, zeros}}) {
    b.setInsertionPointToEnd(block);
    scf::YieldOp::create(b, loc, yielded);
  }
  for (Operation *op : row) {
    auto check = dyn_cast<scf::IfOp>(op);
    if (!check) {
      op->moveBefore(merged.thenYield());
      continue;
    }
    check.replaceAllUsesWith(check.thenYield().getOperands());
    check.thenYield().erase();
    yes->getOperations().splice(std::prev(yes->end()),
                                check.thenBlock()->getOperations());
    check.erase();
  }
}

/// Whether all that `op` may change is floats, which no proof relies on.
static bool canBeSkipped(Operation *op) {
  if (auto store = dyn_cast<memref::StoreOp>(op))
    return isa<FloatType>(store.getValue().getType());
  return !op->getNumRegions() &&
         (isa<memref::LoadOp>(op) || isMemoryEffectFree(op));
}

/// If a long run of arithmetic follows `check` and ends its block, lets a
/// failure skip that too. LLVM is slow on a long block that two branches join.
static void absorbRest(scf::IfOp check) {
  constexpr unsigned longRun = 1000;
  Block *block = check->getBlock();
  Operation *end = block->getTerminator();
  auto rest =
      llvm::make_range(std::next(check->getIterator()), end->getIterator());
  if (end->getNumOperands() || !llvm::hasNItemsOrMore(rest, longRun) ||
      !llvm::all_of(llvm::make_pointer_range(rest), canBeSkipped))
    return;
  OpBuilder b(check);
  auto whole = scf::IfOp::create(b, check.getLoc(), check.getCondition(), true);
  whole->setAttr(boundsMark, b.getUnitAttr());
  check.elseBlock()->front().moveBefore(whole.elseYield());
  check.replaceAllUsesWith(check.thenYield().getOperands());
  check.thenYield().erase();
  auto &body = whole.thenBlock()->getOperations();
  body.splice(std::prev(body.end()), check.thenBlock()->getOperations());
  body.splice(std::prev(body.end()), block->getOperations(), rest.begin(),
              rest.end());
  check.erase();
}

void mergeBoundsChecks(Operation *root) {
  root->walk<WalkOrder::PreOrder>(mergeGuards);
  SetVector<Block *> blocks;
  root->walk([&](scf::IfOp choice) {
    if (isCheck(choice))
      blocks.insert(choice->getBlock());
  });
  for (Block *block : blocks) {
    Row row;
    for (Operation &op : llvm::make_early_inc_range(*block))
      row.visit(&op);
    row.finish();
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*block)))
      if (!op.getNumRegions() && isOpTriviallyDead(&op))
        op.erase();
    auto backwards = llvm::make_pointer_range(llvm::reverse(*block));
    absorbRest(cast<scf::IfOp>(*llvm::find_if(backwards, isCheck)));
  }
}

} // namespace mlir::loopy
