// Converts the ops that store one element.

#include "Converter.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::loopy {

using namespace affine;

bool Converter::convertStore(Operation *op) {
  if (!isa<AffineStoreOp, memref::StoreOp, memref::AtomicRMWOp,
           tensor::InsertOp>(op))
    return false;
  Location loc = op->getLoc();
  const Array *array =
      isa<tensor::InsertOp>(op) ? claim(op->getOpOperand(1)) : nullptr;
  // Arguments are named in the order of their use, so the value comes first.
  if (const Array *known = arrays.lookup(underlying(op->getOperand(1)));
      !array && known && known->buffer)
    storeFilling(*known->buffer);
  Scope scope = {addInstruction(loc)};
  Emitter &b = scope.b;
  Value value = scalar(scope, op->getOperand(0));
  ValueRange operands = op->getOperands().drop_front(2);
  auto affineStore = dyn_cast<AffineStoreOp>(op);
  Indices indices =
      apply(scope,
            affineStore ? affineStore.getMap()
                        : b.getMultiDimIdentityMap(operands.size()),
            operands);
  if (array)
    arrays[op->getResult(0)] = array;
  else if (failed(beginUpdate(loc, *(array = arrayOf(op->getOperand(1))))))
    return true;
  auto update = dyn_cast<memref::AtomicRMWOp>(op);
  if (!update) {
    store(b, value, *array, indices);
    return true;
  }
  Value old = load(b, *array, indices);
  bool assigns = update.getKind() == arith::AtomicRMWKind::assign;
  if (!assigns)
    value = arith::getReductionOp(update.getKind(), b, loc, old, value);
  if (!update.use_empty())
    StoreOp::create(b, old, temporaryFor(update));
  StoreOp result = store(b, value, *array, indices);
  // Atomic instances run in any order, which would show in a sequential loop.
  bool isOrdered = assigns || !update.use_empty();
  if (!isOrdered || isa<scf::ForallOp, scf::ParallelOp, AffineParallelOp>(
                        op->getParentOp())) {
    result.setAtomic(Atomicity::Update);
    array->buffer->variable.setAtomic(true);
  }
  return true;
}

} // namespace mlir::loopy
