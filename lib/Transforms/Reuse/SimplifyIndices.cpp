// Shortens subscripts by what the domains tell about their inames.

#include "Expressions.h"
#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/Reuse.h"
#include "LoopyDialect/Transforms/ReusePasses.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

/// A measure of the work in `value`, in which a division weighs most.
static unsigned costOf(Value value) {
  unsigned cost = 0;
  walkExpression(value, [&](Operation *op) {
    if (isa<arith::FloorDivSIOp, arith::CeilDivSIOp, arith::DivSIOp,
            arith::RemSIOp, ModOp>(op))
      cost += 4;
    else if (!op->hasTrait<OpTrait::ConstantLike>() &&
             !isa<CastOpInterface>(op))
      ++cost;
  });
  return cost;
}

/// Simplifies the value of `operand`. Returns false if it is not affine.
static bool simplifyAffine(KernelSets &sets, OpOperand &operand) {
  Value value = operand.get();
  isl::PwAff function = sets.affine(value);
  if (!function || costOf(value) == 0)
    return bool(function);
  SetVector<Value> inames = freeInames(value);
  inames.insert_range(enclosingInames(operand.getOwner()));
  isl::Set known = sets.withoutData(sets.instances(inames.getArrayRef())) &
                   sets.assumptions();
  function = isl::coalesce(
      isl::own(isl_pw_aff_gist_params(function.release(), known.copy())));
  OpBuilder builder(operand.getOwner());
  Value simple = buildFunction(builder, value.getLoc(), function, known);
  if (simple && costOf(simple) < costOf(value))
    operand.set(convert(builder, value.getLoc(), simple, simple.getType(),
                        value.getType()));
  return true;
}

void simplifyIndices(KernelOp kernel) {
  SmallVector<OpOperand *> pending;
  auto addIndices = [&](auto access) {
    llvm::append_range(pending,
                       llvm::make_pointer_range(access.getIndicesMutable()));
  };
  kernel.walk([&](Operation *op) {
    llvm::TypeSwitch<Operation *>(op).Case<LoadOp, StoreOp, SubarrayOp>(
        addIndices);
  });
  KernelSets sets(kernel);
  DenseSet<Operation *> opened;
  while (!pending.empty()) {
    OpOperand &operand = *pending.pop_back_val();
    Operation *op = operand.get().getDefiningOp();
    if (!simplifyAffine(sets, operand) && op && !isa<LoadOp>(op) &&
        !op->getNumRegions() && opened.insert(op).second)
      llvm::append_range(pending,
                         llvm::make_pointer_range(op->getOpOperands()));
  }
  eraseUnusedExpressions(kernel);
}

LogicalResult simplifyIndices(Transaction &edit) {
  return edit.rewrite("simplify-indices", [&] {
    simplifyIndices(edit.getKernel());
    return success();
  });
}

const Transformation SimplifyIndicesTransformation = {
    [](Transaction &edit, Arguments &) -> LogicalResult {
      return simplifyIndices(edit);
    }};

} // namespace mlir::loopy
