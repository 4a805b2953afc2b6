// Fits device functions to what NVIDIA's chips allow and run fast.

#include "Functions.h"

#include "LoopyDialect/Conversion/GPUCommon.h"
#include "LoopyDialect/Conversion/MatrixMarks.h"
#include "LoopyDialect/Transforms/GpuPasses.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::loopy {

LogicalResult measureArguments(gpu::GPUFuncOp function, StringRef chip,
                               int64_t allowed, int64_t &most) {
  int64_t bytes = 0;
  for (Type type : function.getArgumentTypes()) {
    int64_t size = type.isIntOrFloat() ? DataLayout().getTypeSize(type) : 8;
    bytes = llvm::alignToPowerOf2(bytes, size) + size;
  }
  if (bytes > allowed)
    return emitError(function.getLoc())
           << "the arguments of '" << function.getName() << "' take " << bytes
           << " bytes, but " << chip << " allows " << allowed;
  most = std::max(most, bytes);
  return success();
}

void requestLocalMemoryAtLaunch(gpu::GPUFuncOp function) {
  if (getLocalBytes(function) <= maxStaticLocalBytes)
    return;
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  auto space =
      gpu::AddressSpaceAttr::get(b.getContext(), gpu::AddressSpace::Workgroup);
  Value memory = gpu::DynamicSharedMemoryOp::create(
      b, MemRefType::get({ShapedType::kDynamic}, b.getI8Type(),
                         MemRefLayoutAttrInterface(), space));
  int64_t bytes = 0;
  for (Value array : function.getWorkgroupAttributions()) {
    auto type = cast<MemRefType>(array.getType());
    Value offset = arith::ConstantIndexOp::create(b, bytes);
    array.replaceAllUsesWith(
        memref::ViewOp::create(b, type, memory, offset, ValueRange()));
    bytes += getLocalBytes(type);
  }
  function.front().eraseArguments(function.getFirstWorkgroupAttributionIndex(),
                                  function.getNumWorkgroupAttributions());
  function->removeAttr(function.getNumWorkgroupAttributionsAttrName());
  function.removeWorkgroupAttribAttrsAttr();

  function->getParentOfType<ModuleOp>().walk([&](gpu::LaunchFuncOp launch) {
    if (launch.getKernelName() != function.getName())
      return;
    b.setInsertionPoint(launch);
    launch.getDynamicSharedMemorySizeMutable().assign(
        arith::ConstantIntOp::create(b, std::min<int64_t>(bytes, INT32_MAX),
                                     32));
  });
}

void boundRegisters(gpu::GPUFuncOp function) {
  auto count = dyn_cast_if_present<IntegerAttr>(
      function->removeDiscardableAttr(residentGroupsMark));
  if (count && count.getType().isInteger(32) && count.getInt() > 0 &&
      count.getInt() <= maxResidentGroups && function.getKnownBlockSize())
    function->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(), count);
}

void passTensorMapsByValue(LLVM::LLVMFuncOp function) {
  auto positions = dyn_cast_if_present<DenseI64ArrayAttr>(
      function->removeDiscardableAttr(tensorMapsMark));
  Builder b(function);
  for (int64_t position :
       positions ? positions.asArrayRef() : ArrayRef<int64_t>())
    function.setArgAttrs(
        position,
        {{LLVM::LLVMDialect::getByValAttrName(),
          TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(), 128))},
         {LLVM::LLVMDialect::getAlignAttrName(), b.getI64IntegerAttr(64)},
         // Without this LLVM copies the map to the stack.
         {NVVM::NVVMDialect::getGridConstantAttrName(), b.getUnitAttr()}});
}

static void unrollIfOverLocalArray(scf::ForOp loop) {
  constexpr int64_t copies = 4, minTrips = 64;
  constexpr size_t maxOps = 100;
  auto readsLocal = [](memref::LoadOp load) {
    return gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(
        load.getMemRefType());
  };
  std::optional<APInt> trips = loop.getStaticTripCount();
  Block &body = *loop.getBody();
  if (!trips || trips->slt(minTrips) || trips->srem(copies) != 0 ||
      body.getOperations().size() > maxOps ||
      llvm::any_of(body,
                   [](Operation &op) { return op.getNumRegions() != 0; }) ||
      llvm::none_of(body.getOps<memref::LoadOp>(), readsLocal))
    return;
  Builder b(loop.getContext());
  auto unroll = b.getAttr<LLVM::LoopUnrollAttr>(
      BoolAttr(), b.getI32IntegerAttr(copies), BoolAttr(), BoolAttr(), nullptr,
      nullptr, nullptr);
  loop->setDiscardableAttr(
      "loop_annotation",
      LLVM::LoopAnnotationAttr::get(b.getContext(), {}, {}, {}, unroll, {}, {},
                                    {}, {}, {}, {}, {}, {}, {}, {}, {}));
}

void unrollOverLocalArrays(gpu::GPUFuncOp function) {
  function.walk(unrollIfOverLocalArray);
}

} // namespace mlir::loopy
