// --factor-reductions: moves factors out of the sums that they do not vary in.

#include "../Reuse/Expressions.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Reductions.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

static SmallVector<Value> factorsOf(Value product) {
  SmallVector<Value> factors;
  for (SmallVector<Value> pending = {product}; !pending.empty();) {
    Value value = pending.pop_back_val();
    if (Operation *op = value.getDefiningOp();
        isa_and_present<arith::MulFOp, complex::MulOp>(op))
      llvm::append_range(pending, llvm::reverse(op->getOperands()));
    else
      factors.push_back(value);
  }
  return factors;
}

/// Whether the sum has a term wherever it is evaluated.
static bool isNeverEmpty(KernelSets &sets, ReduceOp reduce) {
  SmallVector<Value> outer = enclosingInames(reduce), all = outer;
  llvm::append_range(all, reduce.getInames());
  return sets.dataParameters(all).empty() &&
         isl::isSubset(sets.instances(outer) & sets.assumptions(),
                       isl::projectOut(sets.instances(all),
                                       sets.ids(reduce.getInames()))) ==
             isl::Answer::Yes;
}

static bool isInvariant(Value factor, ReduceOp reduce) {
  SetVector<Value> inames = freeInames(factor);
  auto isInLoop = [&](InstructionOp writer) {
    return llvm::any_of(reduce.getInames(),
                        [&](Value v) { return writer.isWithin(v); });
  };
  bool isFixed = llvm::none_of(reduce.getInames(),
                               [&](Value v) { return inames.contains(v); });
  walkExpression(factor, [&](Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    isFixed &=
        !isa<ReduceOp, ApplyOp>(op) &&
        (!load || (!load.getVariableOp().getBaseStorage() &&
                   llvm::none_of(writersOf(load.getVariable()), isInLoop)));
  });
  return isFixed;
}

static bool canFactor(KernelSets &sets, ReduceOp reduce) {
  if (reduce.getKind() != ReductionKind::Sum)
    return false;
  SmallVector<Value> factors = factorsOf(reduce.getTerms()[0]);
  size_t count =
      llvm::count_if(factors, [&](Value v) { return isInvariant(v, reduce); });
  return count != 0 && count != factors.size() && isNeverEmpty(sets, reduce);
}

/// Gives whether `reduce` had such a factor.
static bool factor(KernelSets &sets, ReduceOp reduce) {
  if (!canFactor(sets, reduce))
    return false;
  Operation *yield = &reduce.getBody()->back();
  SmallVector<Value> inside, outside;
  for (Value factor : factorsOf(yield->getOperand(0)))
    (isInvariant(factor, reduce) ? outside : inside).push_back(factor);
  Location loc = reduce.getLoc();
  Value sum = reduce.getResult(0);
  OpBuilder builder(yield);
  yield->setOperand(0, buildProduct(builder, loc, sum.getType(), inside));
  auto uses = llvm::to_vector(llvm::make_pointer_range(sum.getUses()));
  builder.setInsertionPointAfter(reduce);
  for (Value &factor : outside)
    factor = cloneExpression(builder, factor);
  outside.push_back(sum);
  Value product = buildProduct(builder, loc, sum.getType(), outside);
  for (OpOperand *use : uses)
    use->set(product);
  return true;
}

LogicalResult factorReductions(Transaction &edit,
                               ArrayRef<InstructionOp> within) {
  KernelOp kernel = edit.getKernel();
  return edit.apply(
      "factor-reductions", "factoring", [&](Changes &changes) -> LogicalResult {
        changes.movesReads = true;
        KernelSets sets(kernel);
        bool hasChanged = false;
        for (InstructionOp instruction :
             within.empty() ? kernel.list<InstructionOp>()
                            : SmallVector<InstructionOp>(within)) {
          instruction.walk(
              [&](ReduceOp reduce) { hasChanged |= factor(sets, reduce); });
          eraseUnusedExpressions(instruction);
        }
        if (hasChanged)
          return success();
        return edit.emitError() << "no sum that always has a term has a factor "
                                   "that is the same in all";
      });
}

const Transformation FactorReductionsTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      auto within = arguments.instructions("within", Arguments::Optional);
      return arguments ? LogicalResult(factorReductions(edit, within))
                       : failure();
    },
    [](Arguments &arguments) {
      KernelSets sets(arguments.getKernel());
      auto find = [&](ReduceOp reduce) {
        return WalkResult(failure(canFactor(sets, reduce)));
      };
      return arguments.hasMatch("within") &&
             arguments.getKernel().walk(find).wasInterrupted();
    }};

} // namespace mlir::loopy
