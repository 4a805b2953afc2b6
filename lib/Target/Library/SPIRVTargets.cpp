// The device code of the vulkan target, and `--emit=spirv`.

#include "SPIRVTargets.h"

#include "LoopyDialect/Conversion/GPUCommon.h"
#include "LoopyDialect/Conversion/GPUToSPIRV.h"
#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "LoopyDialect/Runtime/VulkanInterface.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy {

/// The groups on an axis that every Vulkan device can launch at once.
constexpr int64_t maxGroups = 65535;

static bool addsFloatsAtomically(ModuleOp module) {
  auto findAddition = [](memref::AtomicRMWOp op) {
    return op.getKind() == arith::AtomicRMWKind::addf ? WalkResult::interrupt()
                                                      : WalkResult::advance();
  };
  return module.walk(findAddition).wasInterrupted();
}

FailureOr<DeviceCode> compileForVulkan(ModuleOp module,
                                       const TargetOptions &options) {
  if (failed(prepareForSPIRV(module)))
    return failure();
  splitLargeGrids(module, {maxGroups, maxGroups, maxGroups});
  DeviceCode code;
  auto addImage = [&](std::string_view name, std::string bytes) {
    code.images.push_back({std::string(name), std::move(bytes)});
  };
  SPIRVOptions variant;
  variant.fastMath = options.fastMath;
  variant.noFma = options.noFma;
  variant.tablesInBuffer = true;
  for (bool native : {true, false}) {
    if (native && !addsFloatsAtomically(module))
      continue;
    variant.nativeFloatAtomics = native;
    FailureOr<SPIRVBinary> binary = compileToSPIRV(module, variant);
    if (failed(binary))
      return failure();
    addImage(vulkan::moduleImage, std::move(binary->bytes));
    addImage(vulkan::featuresImage, llvm::join(binary->features, "\n"));
    if (!native) {
      addImage(vulkan::tablesImage, std::move(binary->tables));
      code.localBytes = std::move(binary->localBytes);
    }
  }
  return code;
}

LogicalResult emitSPIRV(ModuleOp module, const TargetOptions &options,
                        raw_ostream &os) {
  if (failed(prepareForSPIRV(module)))
    return failure();
  if (module.getOps<gpu::GPUModuleOp>().empty())
    return emitError(getFirstLocation(module), "there is no device code");
  auto isForOpenCL = [](spirv::ModuleOp lowered) {
    return lowered.getMemoryModel() == spirv::MemoryModel::OpenCL;
  };
  SPIRVOptions variant;
  variant.fastMath = options.fastMath;
  variant.noFma = options.noFma;
  if (options.target == "opencl" ||
      llvm::any_of(module.getOps<spirv::ModuleOp>(), isForOpenCL))
    variant.environment = SPIRVEnvironment::OpenCL;
  FailureOr<SPIRVBinary> binary = compileToSPIRV(module, variant);
  if (failed(binary))
    return failure();
  os << binary->bytes;
  return success();
}

} // namespace mlir::loopy
