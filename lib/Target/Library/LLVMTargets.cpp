// The device code of the cpu, cuda and hip targets.

#include "LLVMTargets.h"

#include "LoopyDialect/Conversion/GPUToNVVM.h"
#include "LoopyDialect/Conversion/GPUToROCDL.h"
#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Conversion/MatrixMarks.h"
#include "LoopyDialect/Conversion/Workspace.h"
#include "LoopyDialect/Dialect/Diagnostics.h"
#include "LoopyDialect/Runtime/Device.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

namespace mlir::loopy {

/// The contents of the module's `gpu.binary`, if it has one, named by its chip.
/// One for Hopper alone comes after it.
template <typename TargetAttr>
static FailureOr<DeviceCode> takeBinary(ModuleOp module, StringRef vendor) {
  DeviceCode code;
  for (auto binary : module.getOps<gpu::BinaryOp>()) {
    auto object = cast<gpu::ObjectAttr>(binary.getObjects()[0]);
    auto target = dyn_cast<TargetAttr>(object.getTarget());
    bool isForHopper = binary->hasAttr(hopperMark);
    if (!target || code.images.size() != size_t(isForHopper))
      return LogicalResult(emitError(binary.getLoc())
                           << "the device code is not one binary for " << vendor
                           << " GPUs");
    code.images.push_back({isForHopper ? std::string(runtime::hopperImage)
                                       : target.getChip().str(),
                           object.getObject().str()});
  }
  return code;
}

std::string findLocalChip(Location loc) {
  static const int capability = runtime::findCudaCapability();
  std::string chip = "sm_" + std::to_string(capability);
  ThreadDiagnosticHandler quiet(loc.getContext(),
                                [](Diagnostic &) { return success(); });
  return capability && succeeded(CodeGenerator(loc).selectMachine(
                           "nvptx64-nvidia-cuda", chip))
             ? chip
             : "";
}

static FailureOr<DeviceCode>
compileToPtx(ModuleOp module, TargetOptions options, bool isForLibrary) {
  if (options.chip.empty())
    options.chip = findLocalChip(getFirstLocation(module));
  if (failed(lowerToNVVM(module, options, isForLibrary)))
    return failure();
  return takeBinary<NVVM::NVVMTargetAttr>(module, "NVIDIA");
}

static LogicalResult emitImage(ModuleOp module, FailureOr<DeviceCode> code,
                               raw_ostream &os) {
  if (failed(code))
    return failure();
  if (code->images.empty())
    return emitError(getFirstLocation(module), "there is no device code");
  os << code->images.front().bytes;
  return success();
}

FailureOr<DeviceCode> compileForCpu(ModuleOp module, const TargetOptions &) {
  if (failed(lowerToSCF(module)))
    return failure();
  return DeviceCode();
}

FailureOr<DeviceCode> compileForCuda(ModuleOp module,
                                     const TargetOptions &options) {
  FailureOr<DeviceCode> code =
      compileToPtx(module, options, /*isForLibrary=*/true);
  std::string assembler = findInCudaToolkit("bin/ptxas");
  if (failed(code) || code->images.empty() || assembler.empty())
    return code;
  Workspace workspace(getFirstLocation(module));
  workspace.run({assembler, "--help"});
  FailureOr<std::string> help = workspace.read("log");
  // The driver compiles the PTX for chips that a cubin does not suit. It does
  // so too for a chip that is too old or too new for this toolkit.
  for (DeviceCode::Image &ptx : std::exchange(code->images, {})) {
    std::string chip = ptx.name == runtime::hopperImage ? "sm_90a" : ptx.name;
    if (failed(help) || StringRef(*help).contains("'" + chip + "'")) {
      workspace.run({assembler, "-arch=" + chip,
                     workspace.write("kernels.ptx", ptx.bytes), "-o",
                     workspace.getPath("kernels.cubin")});
      FailureOr<std::string> cubin = workspace.read("kernels.cubin");
      if (failed(cubin))
        return failure();
      code->images.push_back({ptx.name, std::move(*cubin)});
    }
    code->images.push_back(std::move(ptx));
  }
  return code;
}

FailureOr<DeviceCode> compileForHip(ModuleOp module,
                                    const TargetOptions &options) {
  if (failed(lowerToROCDL(module, options)))
    return failure();
  return takeBinary<ROCDL::ROCDLTargetAttr>(module, "AMD");
}

LogicalResult emitPtx(ModuleOp module, const TargetOptions &options,
                      raw_ostream &os) {
  return emitImage(module,
                   compileToPtx(module, options, /*isForLibrary=*/false), os);
}

LogicalResult emitHsaco(ModuleOp module, const TargetOptions &options,
                        raw_ostream &os) {
  return emitImage(module, compileForHip(module, options), os);
}

} // namespace mlir::loopy
