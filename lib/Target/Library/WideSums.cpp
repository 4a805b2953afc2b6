// Gives incremented variables the type `float64`. Only their sums and
// differences are done in it; whatever else reads them sees the rounded value.

#include "WideSums.h"

#include "LoopyDialect/Runtime/Signature.h"

namespace mlir::loopy {

/// How deep in a sum the old value is looked for.
static constexpr unsigned maxDepth = 8;

static bool isSum(Operation *op) {
  return isa_and_present<arith::AddFOp, arith::SubFOp>(op);
}

static bool addsTo(Value value, VariableOp variable, unsigned depth = 0) {
  if (auto load = value.getDefiningOp<LoadOp>())
    return depth > 0 && load.getVariableOp() == variable;
  Operation *op = value.getDefiningOp();
  return isSum(op) && depth < maxDepth &&
         llvm::any_of(
             op->getOperands(),
             [&](Value term) { return addsTo(term, variable, depth + 1); });
}

static bool isNarrowTotal(VariableOp variable) {
  return isa<FloatType>(variable.getDtype()) && !variable.getDtype().isF64() &&
         !variable.getBaseStorage() &&
         llvm::all_of(variable->getUsers(), llvm::IsaPred<LoadOp, StoreOp>) &&
         llvm::any_of(variable->getUsers(), [&](Operation *user) {
           auto store = dyn_cast<StoreOp>(user);
           return store && addsTo(store.getValue(), variable);
         });
}

static Value widen(OpBuilder &b, Value value, unsigned depth = 0) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::TruncFOp>(op) &&
      op->getOperand(0).getDefiningOp<LoadOp>() &&
      op->getOperand(0).getType().isF64())
    return op->getOperand(0);
  if (!isSum(op) || depth == maxDepth)
    return arith::ExtFOp::create(b, value.getLoc(), b.getF64Type(), value);
  Value left = widen(b, op->getOperand(0), depth + 1);
  Value right = widen(b, op->getOperand(1), depth + 1);
  if (isa<arith::AddFOp>(op))
    return arith::AddFOp::create(b, op->getLoc(), left, right);
  return arith::SubFOp::create(b, op->getLoc(), left, right);
}

static void widen(VariableOp variable) {
  OpBuilder b(variable.getContext());
  Type narrow = variable.getDtype();
  variable.setDtype(b.getF64Type());
  for (Operation *user : variable->getUsers())
    if (auto load = dyn_cast<LoadOp>(user)) {
      b.setInsertionPointAfter(load);
      load.getResult().setType(b.getF64Type());
      auto rounded = arith::TruncFOp::create(b, load.getLoc(), narrow, load);
      load.getResult().replaceAllUsesExcept(rounded, rounded);
    }
  for (Operation *user : variable->getUsers())
    if (auto store = dyn_cast<StoreOp>(user)) {
      // An instruction's expressions come before all its stores.
      b.setInsertionPoint(*store->getBlock()->getOps<StoreOp>().begin());
      store.getValueMutable().assign(widen(b, store.getValue()));
    }
}

void addKernelsWithWideSums(ModuleOp module) {
  for (KernelOp kernel : llvm::to_vector(module.getOps<KernelOp>())) {
    if (kernel.getFunction() ||
        llvm::none_of(kernel.getOps<VariableOp>(), isNarrowTotal))
      continue;
    KernelOp copy = kernel.clone();
    copy.setSymName((kernel.getSymName() + runtime::wideSuffix).str());
    module.push_back(copy);
    for (VariableOp variable :
         llvm::filter_to_vector(copy.getOps<VariableOp>(), isNarrowTotal))
      widen(variable);
  }
}

} // namespace mlir::loopy
