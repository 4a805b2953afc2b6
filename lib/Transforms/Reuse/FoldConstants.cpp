// Computes what is constant in a kernel's expressions.

#include "Expressions.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/Reuse.h"
#include "LoopyDialect/Transforms/ReusePasses.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "mlir/IR/Matchers.h"

namespace mlir::loopy {

static bool isConstant(Value value) {
  return matchPattern(value, m_Constant());
}

/// The value of `op` for constant `operands`, or null if it has none.
static Attribute evaluate(Operation *op, ArrayRef<Attribute> operands) {
  if (isa<ModOp>(op)) {
    APInt a = cast<IntegerAttr>(operands[0]).getValue();
    APInt b = cast<IntegerAttr>(operands[1]).getValue();
    if (b.isZero())
      return {};
    APInt rest = a.srem(b);
    bool hasOtherSign = !rest.isZero() && rest.isNegative() != b.isNegative();
    return IntegerAttr::get(op->getResult(0).getType(),
                            hasOtherSign ? rest + b : rest);
  }
  SmallVector<OpFoldResult> results;
  if (failed(op->fold(operands, results)) || results.size() != 1)
    return {};
  Attribute value = dyn_cast<Attribute>(results[0]);
  if (!value)
    matchPattern(cast<Value>(results[0]), m_Constant(&value));
  return isa_and_present<IntegerAttr, FloatAttr>(value) ? value : Attribute();
}

/// Replaces `op` by a constant if all its operands are constants. Returns what
/// stands for it afterwards.
static Operation *foldOperation(Operation *op) {
  SmallVector<Attribute> operands(op->getNumOperands());
  for (auto [operand, constant] : llvm::zip(op->getOperands(), operands))
    if (!matchPattern(operand, m_Constant(&constant)))
      return op;
  if (op->getNumResults() != 1 || op->getNumRegions() || operands.empty())
    return op;
  Attribute value = evaluate(op, operands);
  if (!value)
    return op;
  OpBuilder builder(op);
  auto constant =
      arith::ConstantOp::create(builder, op->getLoc(), cast<TypedAttr>(value));
  if (dtypeOf(op->getResult(0)).isUnsignedInteger())
    markUnsigned(constant);
  op->replaceAllUsesWith(constant);
  return constant;
}

/// Replaces a conditional by the branch that it always takes.
static void foldConditional(scf::IfOp choice) {
  APInt test;
  if (!matchPattern(choice.getCondition(), m_ConstantInt(&test)))
    return;
  scf::YieldOp taken = test.isZero() ? choice.elseYield() : choice.thenYield();
  Block *branch = taken->getBlock();
  choice->getBlock()->getOperations().splice(
      choice->getIterator(), branch->getOperations(), branch->begin(),
      taken->getIterator());
  choice.replaceAllUsesWith(taken.getOperands());
}

/// Adds up the constant terms of the sum `root`, and drops them if that is 0.
static void foldSum(Value root) {
  SmallVector<Term> terms = termsOf(root), constants;
  auto isFixed = [](const Term &term) { return isConstant(term.value); };
  llvm::copy_if(terms, std::back_inserter(constants), isFixed);
  if (constants.empty() || constants.size() == terms.size())
    return;
  OpBuilder builder(root.getDefiningOp());
  Location loc = root.getLoc();
  Value total = buildSum(builder, loc, root.getType(), constants);
  for (Operation *op : expressionOps(total))
    total = foldOperation(op)->getResult(0);
  bool isZero =
      matchPattern(total, m_Zero()) || matchPattern(total, m_AnyZeroFloat());
  llvm::erase_if(terms, isFixed);
  if (!isZero && constants.size() == 1)
    return;
  if (!isZero)
    terms.insert(terms.begin(), {total});
  else if (constants.size() == 1 && terms[0].isNegated)
    return;
  root.replaceAllUsesWith(buildSum(builder, loc, root.getType(), terms));
}

static bool isSum(Operation *op) {
  return isa<arith::AddIOp, arith::SubIOp, arith::AddFOp, arith::SubFOp>(op);
}

void foldConstants(KernelOp kernel) {
  SmallVector<Operation *> ops;
  kernel.walk([&](Operation *op) { ops.push_back(op); });
  for (Operation *op : ops) {
    if (auto choice = dyn_cast<scf::IfOp>(op))
      foldConditional(choice);
    else
      foldOperation(op);
    if (isSum(op) && !llvm::all_of(op->getUsers(), isSum))
      foldSum(op->getResult(0));
  }
  eraseUnusedExpressions(kernel);
}

LogicalResult foldConstants(Transaction &edit) {
  return edit.rewrite("fold-constants", [&] {
    foldConstants(edit.getKernel());
    return success();
  });
}

const Transformation FoldConstantsTransformation = {
    [](Transaction &edit, Arguments &) -> LogicalResult {
      return foldConstants(edit);
    }};

} // namespace mlir::loopy
