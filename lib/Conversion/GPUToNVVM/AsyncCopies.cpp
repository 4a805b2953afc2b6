// Copies from global to local memory with `cp.async`, which needs no registers
// and lets the work-item go on.

#include "AsyncCopies.h"

#include "LoopyDialect/Conversion/GPUCommon.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::loopy {
namespace {

int64_t bytesOf(Type type) { return DataLayout().getTypeSize(type); }

/// Whether `store` and the load that it takes its value from are one aligned
/// copy of 4, 8 or 16 bytes.
template <typename LoadOp, typename StoreOp>
bool isWholeCopy(Operation *op) {
  auto store = dyn_cast<StoreOp>(op);
  auto load = store ? op->getOperand(0).getDefiningOp<LoadOp>() : LoadOp();
  if (!load || !load->hasOneUse() || load->getBlock() != op->getBlock() ||
      !gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(store.getMemRefType()) ||
      !isa<BlockArgument>(load->getOperand(0)))
    return false;
  auto vector = dyn_cast<VectorType>(load.getType());
  uint64_t element = bytesOf(getElementTypeOrSelf(load.getType()));
  uint64_t bytes = element * (vector ? vector.getNumElements() : 1);
  return (bytes == 4 || bytes == 8 || bytes == widestAccess) &&
         load.getAlignment().value_or(element) >= bytes &&
         store.getAlignment().value_or(element) >= bytes;
}

/// The load is converted first, and its address is the copy's source.
template <typename StoreOp>
struct AsyncCopy : ConvertOpToLLVMPattern<StoreOp> {
  using ConvertOpToLLVMPattern<StoreOp>::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(StoreOp store, typename StoreOp::Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ValueRange operands = adaptor.getOperands();
    auto load = operands[0].getDefiningOp<LLVM::LoadOp>();
    if (!load || !store->hasAttr(deferrableMark))
      return failure();
    Location loc = store.getLoc();
    Value target =
        this->getStridedElementPtr(rewriter, loc, store.getMemRefType(),
                                   operands[1], adaptor.getIndices());
    Value source = LLVM::AddrSpaceCastOp::create(
        rewriter, loc,
        LLVM::LLVMPointerType::get(store.getContext(),
                                   unsigned(NVVM::NVVMMemorySpace::Global)),
        load.getAddr());
    int64_t bytes = bytesOf(load.getType());
    // Only the widest copies can go past the first-level cache.
    rewriter.replaceOpWithNewOp<NVVM::CpAsyncOp>(
        store, target, source, bytes,
        bytes == widestAccess ? NVVM::LoadCacheModifierKind::CG
                              : NVVM::LoadCacheModifierKind::CA,
        Value());
    return success();
  }
};

} // namespace

void prepareAsyncCopies(gpu::GPUFuncOp function) {
  bool hasCopies = false;
  SmallVector<Operation *> ends;
  function.walk([&](Operation *op) {
    if (isa<gpu::BarrierOp, gpu::ReturnOp>(op))
      ends.push_back(op);
    if (!op->getDiscardableAttr(deferrableMark))
      return;
    if (isWholeCopy<memref::LoadOp, memref::StoreOp>(op) ||
        isWholeCopy<vector::LoadOp, vector::StoreOp>(op))
      hasCopies = true;
    else
      op->removeDiscardableAttr(deferrableMark);
  });
  if (!hasCopies)
    return;
  for (Operation *end : ends) {
    OpBuilder builder(end);
    NVVM::CpAsyncCommitGroupOp::create(builder, end->getLoc());
    NVVM::CpAsyncWaitGroupOp::create(builder, end->getLoc(), 0);
  }
}

void populateAsyncCopyPatterns(const LLVMTypeConverter &converter,
                               RewritePatternSet &patterns) {
  patterns.add<AsyncCopy<memref::StoreOp>, AsyncCopy<vector::StoreOp>>(
      converter, /*benefit=*/3);
}

} // namespace mlir::loopy
