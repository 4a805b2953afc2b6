// Converts branches and assertions.

#include "Converter.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IntegerSet.h"

namespace mlir::loopy {

using namespace affine;

/// Front ends stretch an axis that may have length 1 with such a branch.
bool Converter::convertBroadcastingBranch(scf::IfOp choice) {
  auto test = choice.getCondition().getDefiningOp<arith::CmpIOp>();
  if (choice.getNumResults() != 1 || !test ||
      test.getPredicate() != arith::CmpIPredicate::eq ||
      !isOneInteger(test.getRhs()) || !test.getLhs().getType().isIndex())
    return false;
  Value kept = choice.elseYield().getOperand(0);
  auto copy =
      choice.thenYield().getOperand(0).getDefiningOp<linalg::GenericOp>();
  if (!copy || copy->getParentOp() != choice ||
      !llvm::hasSingleElement(*choice.elseBlock()) ||
      copy->getNumOperands() != 2 || copy->getOperand(0) != kept ||
      !copy.getIndexingMapsArray()[1].isIdentity() ||
      copy.getBody()->getTerminator()->getOperand(0) !=
          copy.getBody()->getArgument(0) ||
      !copy->getOperand(1).getDefiningOp<tensor::EmptyOp>() ||
      !isMemoryEffectFree(choice))
    return false;
  AffineMap map = copy.getIndexingMapsArray()[0];
  auto stretched = llvm::filter_to_vector(
      llvm::seq(map.getNumResults()), [&](unsigned axis) {
        return map.getResult(axis) != getAffineDimExpr(axis, map.getContext());
      });
  const Array &source = *arrayOf(kept);
  AffineExpr length = indexOf(test.getLhs());
  if (stretched.size() != 1 || map.getResult(stretched[0]) != 0 || !length ||
      !sizes.areEqual(length, source.shape[stretched[0]]))
    return false;
  Indices shape = arrayOf(copy->getOperand(1))->shape;
  unsigned axis = stretched[0];
  if (sizes.areEqual(shape[axis], length)) {
    define(choice.getResult(0), &source);
    return true;
  }
  require(
      choice.getLoc(),
      [&](KernelSets &sets) {
        isl::PwAff own = sizes.toIsl(sets, length);
        return isl::eq(own, sets.constant(1)) |
               isl::eq(own, sizes.toIsl(sets, shape[axis]));
      },
      /*isNeeded=*/true);
  define(choice.getResult(0),
         view(*forRereading(kept), shape, [=](Emitter &, Indices indices) {
           indices[axis] = sizes.extremum(false, {indices[axis], length - 1});
           return indices;
         }));
  return true;
}

Value Converter::buildCondition(Emitter &b, Operation *choice) {
  if (auto plain = dyn_cast<scf::IfOp>(choice))
    return scalar(b, plain.getCondition());
  IntegerSet set = cast<AffineIfOp>(choice).getIntegerSet();
  AffineMap map = AffineMap::get(set.getNumDims(), set.getNumSymbols(),
                                 set.getConstraints(), b.getContext());
  Scope scope = {b};
  Value zero = arith::ConstantIndexOp::create(b, 0), all;
  for (auto [term, isEquality] :
       llvm::zip(apply(scope, map, choice->getOperands()), set.getEqFlags())) {
    Value holds = arith::CmpIOp::create(
        b, isEquality ? arith::CmpIPredicate::eq : arith::CmpIPredicate::sge,
        sizes.build(b, b.getLoc(), term), zero);
    all = all ? arith::AndIOp::create(b, all, holds) : holds;
  }
  return all ? all : buildConstant(b, b.getLoc(), b.getI1Type(), 1);
}

void Converter::convertBranch(Operation *choice) {
  if (llvm::any_of(choice->getResultTypes(), llvm::IsaPred<MemRefType>)) {
    std::ignore = refuse(choice->getLoc(), "it chooses between memrefs");
    return;
  }
  storeFillings();
  for (Region &branch : choice->getRegions()) {
    if (branch.empty())
      continue;
    conditions.emplace_back([=, isElse = branch.getRegionNumber()](
                                Emitter &b) -> Value {
      Value test = buildCondition(b, choice);
      return isElse
                 ? arith::XOrIOp::create(
                       b, test, buildConstant(b, b.getLoc(), test.getType(), 1))
                 : test;
    });
    convertBody(branch.front(), [&](Operation *yield) {
      yieldTo(yield, choice->getResults());
    });
    conditions.pop_back();
  }
  endCarrying(choice, within.size());
}

/// Has the call check a condition on sizes.
void Converter::convertAssertion(Operation *op) {
  require(
      op->getLoc(),
      [&](KernelSets &sets) {
        OpBuilder builder = atEnd();
        OwningOpRef<InstructionOp> scratch =
            InstructionOp::create(builder, op->getLoc(), "test", within);
        Emitter b = Emitter::atBlockEnd(op->getLoc(), scratch->getBody());
        Condition condition = sets.condition(scalar(b, op->getOperand(0)));
        sets.forgetExpressions();
        return condition.isExact && conditions.empty() ? condition.whenTrue
                                                       : isl::Set();
      },
      /*isNeeded=*/true);
}

} // namespace mlir::loopy
