// Gives the invocations of kernels memory that those can reach.

#include "Invocation.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace mlir::loopy {

static SmallVector<Value> measure(ImplicitLocOpBuilder &b, Value array) {
  if (auto empty = array.getDefiningOp<tensor::EmptyOp>())
    return empty.getDynamicSizes();
  auto type = cast<ShapedType>(array.getType());
  SmallVector<Value> sizes;
  for (int64_t axis : llvm::seq(type.getRank()))
    if (type.isDynamicDim(axis))
      sizes.push_back(memref::DimOp::create(b, array, axis));
  return sizes;
}

static Value allocate(ImplicitLocOpBuilder &b, MemRefType type,
                      ValueRange sizes, bool onDevice) {
  if (!onDevice)
    return memref::AllocOp::create(b, type, sizes);
  return gpu::AllocOp::create(b, type, Type(), ValueRange(), sizes,
                              ValueRange())
      .getMemref();
}

static void transfer(ImplicitLocOpBuilder &b, Value from, Value to) {
  gpu::MemcpyOp::create(b, Type(), ValueRange(), to, from);
}

InvokeOp bufferizeInvocation(InvokeOp use, KernelOp kernel, bool onDevice) {
  if (llvm::none_of(use->getOperandTypes(), llvm::IsaPred<TensorType>))
    return use;
  use.getContext()->loadDialect<bufferization::BufferizationDialect>();
  ImplicitLocOpBuilder b(use.getLoc(), use);
  SmallVector<Value> operands = use.getArguments();
  for (auto [position, operand] : llvm::enumerate(operands)) {
    auto tensor = dyn_cast<RankedTensorType>(operand.getType());
    if (!tensor)
      continue;
    auto type = MemRefType::get(tensor.getShape(), tensor.getElementType());
    bool isWritten = use.isDpsInit(&use->getOpOperand(position));
    bool isEmpty = isWritten && operand.getDefiningOp<tensor::EmptyOp>();
    if (!isEmpty)
      operand = bufferization::ToBufferOp::create(b, type, operand,
                                                  /*read_only=*/true);
    if (!isWritten)
      continue;
    Value first = std::exchange(
        operand, allocate(b, type, measure(b, operand), onDevice));
    if (!isEmpty && onDevice)
      transfer(b, first, operand);
    else if (!isEmpty)
      memref::CopyOp::create(b, first, operand);
  }
  auto invoke = InvokeOp::create(b, use.getCallee(), operands);
  invoke.markReadOnly(kernel);
  for (auto [result, buffer] : llvm::zip(
           use.getResults(), ArrayRef(operands).take_back(use.getNumResults())))
    result.replaceAllUsesWith(bufferization::ToTensorOp::create(
        b, result.getType(), buffer, /*restrict=*/true, /*writable=*/true));
  SetVector<Operation *> inits;
  for (Value init : use.getDpsInits())
    if (auto empty = init.getDefiningOp<tensor::EmptyOp>())
      inits.insert(empty);
  use.erase();
  for (Operation *empty : inits)
    if (empty->use_empty())
      empty->erase();
  return invoke;
}

static bool isOnHost(Value memref) {
  return isa_and_present<memref::AllocOp, memref::AllocaOp,
                         memref::GetGlobalOp>(memref.getDefiningOp());
}

/// The allocations that may share a use with `memref`, and all their aliases.
static SetVector<Value> findFamily(const BufferViewFlowAnalysis &flow,
                                   Value memref) {
  SetVector<Value> family;
  family.insert(memref);
  for (size_t next = 0; next < family.size(); ++next) {
    family.insert_range(flow.resolve(family[next]));
    family.insert_range(flow.resolveReverse(family[next]));
  }
  return family;
}

/// Moves the memory of `family` to the device, unless the host may use it.
static bool moveToDevice(ArrayRef<Value> family,
                         const SetVector<Operation *> &launches) {
  SetVector<Operation *> changed;
  for (Value memref : family) {
    if (memref.getDefiningOp<memref::AllocOp>())
      changed.insert(memref.getDefiningOp());
    else if (isOnHost(memref))
      return false;
    for (Operation *user : memref.getUsers()) {
      if (isa<memref::DeallocOp>(user))
        changed.insert(user);
      else if (!launches.contains(user) &&
               !isa<RegionBranchOpInterface>(user) && !isMemoryEffectFree(user))
        return false;
    }
  }
  for (Operation *op : changed) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    if (auto allocation = dyn_cast<memref::AllocOp>(op))
      allocation.replaceAllUsesWith(allocate(
          b, allocation.getType(), allocation.getDynamicSizes(), true));
    else
      gpu::DeallocOp::create(b, Type(), ValueRange(), op->getOperand(0));
    op->erase();
  }
  return true;
}

LogicalResult placeOnDevice(ArrayRef<InvokeOp> uses) {
  SetVector<Operation *> launches(uses.begin(), uses.end());
  std::optional<BufferViewFlowAnalysis> flow;
  Operation *analyzed = nullptr;
  for (InvokeOp use : uses)
    for (OpOperand &operand : use.getArgumentsMutable()) {
      auto type = dyn_cast<MemRefType>(operand.get().getType());
      if (!type)
        continue;
      if (Operation *function =
              use->getParentWithTrait<OpTrait::IsIsolatedFromAbove>();
          std::exchange(analyzed, function) != function)
        flow.emplace(function);
      SetVector<Value> family = findFamily(*flow, operand.get());
      if (llvm::none_of(family, isOnHost))
        continue;
      if (moveToDevice(family.getArrayRef(), launches)) {
        analyzed = nullptr;
        continue;
      }
      if (!type.getLayout().isIdentity())
        return emitError(use.getLoc())
               << "cannot invoke '" << use.getCallee() << "': operand "
               << operand.getOperandNumber()
               << " is a strided view of memory that the host uses";
      ImplicitLocOpBuilder b(use.getLoc(), use);
      Value host = operand.get(),
            device = allocate(b, type, measure(b, host), true);
      transfer(b, host, device);
      bool isWritten = hasEffect<MemoryEffects::Write>(use, host);
      operand.set(device);
      b.setInsertionPointAfter(use);
      if (isWritten)
        transfer(b, device, host);
      gpu::DeallocOp::create(b, Type(), ValueRange(), device);
    }
  return success();
}

} // namespace mlir::loopy
