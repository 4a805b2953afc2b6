// NVIDIA's atomic addition of `float32` in global memory takes subnormal
// operands and results for zero. That matters only if the term is tiny: beside
// a larger one, a subnormal element is rounded away anyway, and what the two
// cancel to is zero or normal.

#include "LoopyDialect/Conversion/GPUCommon.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::loopy {

static constexpr float leastSafeTerm = 0x1p-100F;

static void guard(memref::AtomicRMWOp add) {
  using arith::CmpFPredicate;
  ImplicitLocOpBuilder b(add.getLoc(), add);
  Value term = add.getValue();
  auto compare = [&](CmpFPredicate predicate, Value value, float limit) {
    return arith::CmpFOp::create(
        b, predicate, value,
        arith::ConstantOp::create(b, b.getF32FloatAttr(limit)));
  };
  Value isTiny =
      compare(CmpFPredicate::OLT, math::AbsFOp::create(b, term), leastSafeTerm);
  if (add->use_empty()) {
    auto choice = scf::IfOp::create(b, isTiny, /*withElseRegion=*/true);
    add->moveBefore(choice.elseYield());
    // Zeros are common, and would make the loop's attempts collide.
    b.setInsertionPoint(choice.thenYield());
    auto nonzero = scf::IfOp::create(b, compare(CmpFPredicate::UNE, term, 0));
    b.setInsertionPoint(nonzero.thenYield());
  } else {
    auto choice = scf::IfOp::create(b, add.getType(), isTiny, true, true);
    add->replaceAllUsesWith(choice);
    b.setInsertionPointToEnd(choice.elseBlock());
    add->moveBefore(scf::YieldOp::create(b, add.getResult()));
    b.setInsertionPointToEnd(choice.thenBlock());
  }
  auto loop =
      memref::GenericAtomicRMWOp::create(b, add.getMemref(), add.getIndices());
  if (!add->use_empty())
    scf::YieldOp::create(b, loop.getResult());
  b.setInsertionPointToEnd(&loop.getRegion().front());
  memref::AtomicYieldOp::create(
      b, arith::AddFOp::create(b, loop.getCurrentValue(), term));
}

void keepSubnormalSums(gpu::GPUFuncOp function) {
  SmallVector<memref::AtomicRMWOp> additions;
  function.walk([&](memref::AtomicRMWOp op) {
    if (op.getKind() == arith::AtomicRMWKind::addf && op.getType().isF32() &&
        !gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(op.getMemRefType()))
      additions.push_back(op);
  });
  llvm::for_each(additions, guard);
}

} // namespace mlir::loopy
