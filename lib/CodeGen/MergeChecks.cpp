// Puts a row of accesses such as `x[p, 0]`, `x[p, 1]`, ... under one check. A
// branch for each would cut long straight code into pieces, which is slow to
// compile and to run.

#include "LoopyDialect/Conversion/BoundsChecks.h"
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

namespace {

/// The checks that are going to become one, in the place of the first.
class Row {
public:
  void visit(Operation *op);
  void finish();

private:
  /// Whether `op` may run before the whole row.
  bool canPrecede(Operation *op) const;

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

void Row::visit(Operation *op) {
  if (!isCheck(op)) {
    if (!checks.empty() && canPrecede(op))
      pending.push_back(op);
    else
      finish();
    return;
  }
  if (!checks.empty() && !areSame(checks[0]->getOperand(0), op->getOperand(0)))
    finish();
  for (Operation *between : std::exchange(pending, {}))
    between->moveBefore(checks[0]);
  checks.insert(op);
  op->walk([&](Operation *access) {
    for (Value operand : access->getOperands())
      if (isa<MemRefType>(operand.getType()))
        arrays.insert(operand);
  });
}

void Row::finish() {
  pending.clear();
  arrays.clear();
  auto row = checks.takeVector();
  if (row.size() < 2)
    return;
  SmallVector<Type> types;
  for (Operation *check : row)
    llvm::append_range(types, check->getResultTypes());
  OpBuilder b(row[0]);
  Location loc = row[0]->getLoc();
  auto merged =
      scf::IfOp::create(b, loc, types, row[0]->getOperand(0), true, true);
  merged->setAttr(boundsMark, b.getUnitAttr());
  Block *yes = merged.thenBlock(), *no = merged.elseBlock();
  cast<scf::IfOp>(row[0]).elseBlock()->front().moveBefore(no, no->end());
  SmallVector<Value> values, zeros;
  for (Operation *op : row) {
    auto check = cast<scf::IfOp>(op);
    Block *body = check.thenBlock();
    llvm::append_range(values, check.thenYield().getOperands());
    llvm::append_range(zeros, check.elseYield().getOperands());
    yes->getOperations().splice(yes->end(), body->getOperations(),
                                body->begin(), std::prev(body->end()));
  }
  unsigned next = 0;
  for (Operation *check : row)
    for (Value result : check->getResults()) {
      Value inner = values[next], outer = merged.getResult(next++);
      for (OpOperand &use : llvm::make_early_inc_range(result.getUses()))
        use.set(merged->isAncestor(use.getOwner()) ? inner : outer);
    }
  for (Operation *check : row)
    check->erase();
  for (const auto &[block, results] : {std::pair(yes, values), {no, zeros}}) {
    b.setInsertionPointToEnd(block);
    scf::YieldOp::create(b, loc, results);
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
