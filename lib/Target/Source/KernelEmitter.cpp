// Writes a device function in CUDA, HIP or OpenCL C.

#include "FunctionEmitter.h"
#include "GpuEmitters.h"

#include "LoopyDialect/Conversion/GPUCommon.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::loopy::source {
namespace {

constexpr int64_t mostGroupItems = 1024;
constexpr int64_t mostStaticCudaBytes = 48 * int64_t(1024);
constexpr int64_t mostCudaBytes = 227 * int64_t(1024);
constexpr int64_t mostHipBytes = 64 * int64_t(1024);

class KernelEmitter final : public FunctionEmitter {
public:
  KernelEmitter(gpu::GPUFuncOp kernel, Language &language, Code &code)
      : FunctionEmitter(kernel, language, code), kernel(kernel),
        isOpenCL(language.is(SourceLanguage::OpenCL)) {}

private:
  LogicalResult emitPrologue() override;
  LogicalResult emitOperation(Operation *op) override;

  LogicalResult checkLimits();
  std::string getSpecifiers();
  void declareLocalArrays();
  LogicalResult emitAxis(Operation *op, gpu::Dimension axis, StringRef variable,
                         StringRef function);
  LogicalResult emitShuffle(gpu::ShuffleOp shuffle);

  gpu::GPUFuncOp kernel;
  bool isOpenCL;
};

} // namespace

int64_t getDynamicLocalBytes(gpu::GPUFuncOp kernel, const Language &language) {
  int64_t bytes = getLocalBytes(kernel);
  return language.is(SourceLanguage::CUDA) && bytes > mostStaticCudaBytes
             ? bytes
             : 0;
}

/// Refuses what no CUDA or HIP device can run. OpenCL has no such limits.
LogicalResult KernelEmitter::checkLimits() {
  if (isOpenCL)
    return success();
  bool isCuda = language.is(SourceLanguage::CUDA);
  auto check = [&](int64_t needed, int64_t limit,
                   StringRef what) -> LogicalResult {
    if (needed <= limit)
      return success();
    return emitError(kernel.getLoc(), "a work group needs ")
           << needed << " " << what << ", but " << (isCuda ? "CUDA" : "HIP")
           << " allows " << limit;
  };
  ArrayRef<int32_t> size =
      kernel.getKnownBlockSize().value_or(ArrayRef<int32_t>());
  int64_t items = 1;
  for (int64_t extent : size)
    items = std::min<int64_t>(items, INT32_MAX) * extent;
  constexpr int64_t mostCudaItemsOnZ = 64;
  return success(
      succeeded(check(items, mostGroupItems, "work-items")) &&
      (!isCuda || size.empty() ||
       succeeded(check(size[2], mostCudaItemsOnZ, "work-items on axis 2"))) &&
      succeeded(check(getLocalBytes(kernel),
                      isCuda ? mostCudaBytes : mostHipBytes,
                      "bytes of local memory")));
}

std::string KernelEmitter::getSpecifiers() {
  std::optional<ArrayRef<int32_t>> size = kernel.getKnownBlockSize();
  if (!size || llvm::is_contained(*size, 0))
    return isOpenCL ? "__kernel void" : "extern \"C\" __global__ void";
  if (isOpenCL)
    return ("__kernel __attribute__((reqd_work_group_size(" +
            Twine((*size)[0]) + ", " + Twine((*size)[1]) + ", " +
            Twine((*size)[2]) + "))) void")
        .str();
  return "extern \"C\" __global__ void __launch_bounds__(" +
         std::to_string(llvm::product_of(*size)) + ")";
}

void KernelEmitter::declareLocalArrays() {
  if (getDynamicLocalBytes(kernel, language) == 0) {
    for (Value array : kernel.getWorkgroupAttributions())
      code.add((isOpenCL ? "__local " : "__shared__ ") +
               declareArray(array, Space::Local) + ";");
    return;
  }
  code.add("extern __shared__ __align__(16) char loopy_shared[];");
  int64_t offset = 0;
  for (Value array : kernel.getWorkgroupAttributions()) {
    std::string name = claimName(array, "tmp");
    StringRef type = language.getStorageType(
        cast<MemRefType>(array.getType()).getElementType());
    code.add(type + " *const " + name + " = (" + type + " *)&loopy_shared[" +
             Twine(offset) + "];");
    arrays[array] = {name, Space::Local};
    offset += getLocalBytes(cast<MemRefType>(array.getType()));
  }
}

LogicalResult KernelEmitter::emitPrologue() {
  auto hasStaticShape = [](Value array) {
    return cast<MemRefType>(array.getType()).hasStaticShape();
  };
  if (!kernel.isKernel() ||
      !llvm::all_of(kernel.getWorkgroupAttributions(), hasStaticShape) ||
      !llvm::all_of(kernel.getPrivateAttributions(), hasStaticShape))
    return emitError(kernel.getLoc(),
                     "cannot emit source for a 'gpu.func' that "
                     "is no kernel or has arrays of unknown size");
  if (failed(checkLimits()))
    return failure();
  SmallVector<std::string> parameters;
  for (BlockArgument argument :
       kernel.getArguments().take_front(kernel.getNumArguments()))
    parameters.push_back(declareParameter(
        argument, llvm::any_of(argument.getUsers(), writesArray)));
  code.add(getSpecifiers());
  code.add(kernel.getName() + "(" +
           (parameters.empty() ? "void" : llvm::join(parameters, ", ")) +
           ") {");
  declareLocalArrays();
  for (Value array : kernel.getPrivateAttributions())
    code.add(declareArray(array, Space::Private) + ";");
  return success();
}

LogicalResult KernelEmitter::emitAxis(Operation *op, gpu::Dimension axis,
                                      StringRef variable, StringRef function) {
  Expr position =
      isOpenCL ? makeCall(function, makeAtom(Twine(static_cast<int>(axis))))
               : Expr{(variable + "." + gpu::stringifyDimension(axis)).str()};
  Value result = op->getResult(0);
  StringRef userName = getUserName(result);
  if (result.hasOneUse() &&
      (userName.empty() || result.user_begin()->getLoc() == op->getLoc()) &&
      result.user_begin()->getBlock() == op->getBlock()) {
    bind(result, {makeCast(language.getValueType(result.getType()), position)});
    return success();
  }
  std::string name = (function.drop_front(strlen("get_")) + "_" +
                      Twine(static_cast<int>(axis)))
                         .str();
  defineVariable(result, {position}, name);
  return success();
}

LogicalResult KernelEmitter::emitShuffle(gpu::ShuffleOp shuffle) {
  Type type = shuffle.getValue().getType();
  if (isOpenCL || shuffle.getMode() != gpu::ShuffleMode::XOR ||
      !shuffle.getValid().use_empty() || !type.isIntOrFloat())
    return refuse(shuffle);
  // The function is overloaded, so its argument needs the right type.
  Expr value = language.toExact(take(shuffle.getValue()), type);
  SmallVector<Expr> arguments = {value, takeSigned(shuffle.getOffset()),
                                 takeSigned(shuffle.getWidth())};
  bool isCuda = language.is(SourceLanguage::CUDA);
  if (isCuda)
    arguments.insert(arguments.begin(), makeAtom("0xffffffff"));
  // Every work-item has to take part, so it cannot move into a `?:`.
  defineVariable(
      shuffle.getShuffleResult(),
      {makeCall(isCuda ? "__shfl_xor_sync" : "__shfl_xor", arguments)},
      "other");
  return success();
}

LogicalResult KernelEmitter::emitOperation(Operation *op) {
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](gpu::ThreadIdOp id) {
        return emitAxis(op, id.getDimension(), "threadIdx", "get_local_id");
      })
      .Case([&](gpu::BlockIdOp id) {
        return emitAxis(op, id.getDimension(), "blockIdx", "get_group_id");
      })
      .Case([&](gpu::BlockDimOp size) {
        return emitAxis(op, size.getDimension(), "blockDim", "get_local_size");
      })
      .Case([&](gpu::GridDimOp size) {
        return emitAxis(op, size.getDimension(), "gridDim", "get_num_groups");
      })
      .Case([&](gpu::BarrierOp) {
        flushReads();
        code.add(isOpenCL
                     ? "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
                     : "__syncthreads();");
        return success();
      })
      .Case([&](gpu::ShuffleOp shuffle) { return emitShuffle(shuffle); })
      .Default([&](Operation *) { return FunctionEmitter::emitOperation(op); });
}

LogicalResult emitKernel(gpu::GPUFuncOp kernel, Language &language,
                         Code &code) {
  return KernelEmitter(kernel, language, code).emit();
}

} // namespace mlir::loopy::source
