// The passes from kernels to an AMD code object.

#include "LoopyDialect/Conversion/GPUToROCDL.h"
#include "../LLVMCommon/LongBlocks.h"
#include "LoopyDialect/Analysis/Collectives.h"

#include "AddressSpaces.h"
#include "DeviceLibraries.h"
#include "LoopyDialect/Conversion/BinaryPasses.h"
#include "LoopyDialect/Conversion/GPUCommon.h"
#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Conversion/Pipeline.h"
#include "LoopyDialect/Conversion/Workspace.h"
#include "mlir/Conversion/AMDGPUToROCDL/AMDGPUToROCDL.h"
#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_LOWERTOROCDL
#include "LoopyDialect/Conversion/BinaryPasses.h.inc"

namespace {

constexpr StringLiteral triple = "amdgcn-amd-amdhsa";
constexpr int64_t maxGroupItems = 1024;
/// HIP needs fewer than 2^32 work-items along each axis of a launch.
constexpr std::array<int64_t, 3> maxGroups = {UINT32_MAX / maxGroupItems, 65535,
                                              65535};

/// Upstream's translation limits every kernel to groups of 256 work-items.
void declareGroupSize(llvm::Function &kernel) {
  std::string range = "1," + std::to_string(maxGroupItems);
  if (llvm::MDNode *sizes = kernel.getMetadata("reqd_work_group_size")) {
    uint64_t items = 1;
    for (const llvm::MDOperand &size : sizes->operands())
      items *= llvm::mdconst::extract<llvm::ConstantInt>(size)->getZExtValue();
    range = std::to_string(items) + "," + std::to_string(items);
  }
  kernel.addFnAttr("amdgpu-flat-work-group-size", range);
}

LogicalResult convertToROCDL(gpu::GPUModuleOp device, amdgpu::Chipset chipset,
                             const TargetOptions &options) {
  return convertToLLVM(
      device, options,
      [&](LLVMTypeConverter &converter, RewritePatternSet &patterns) {
        amdgpu::populateCommonGPUTypeAndAttributeConversions(converter);
        populateGpuToROCDLConversionPatterns(converter, patterns,
                                             gpu::amd::Runtime::HIP, chipset);
      });
}

FailureOr<std::string> linkCodeObject(Location loc, StringRef object) {
  std::string linker = findProgram("ld.lld", getLLVMToolsFolder().str());
  if (linker.empty())
    return LogicalResult(emitError(
        loc, "linking a code object needs ld.lld, which was not found"));
  Workspace workspace(loc);
  workspace.run({linker, "-shared", "--no-undefined",
                 workspace.write("kernels.o", object), "-o",
                 workspace.getPath("kernels.hsaco")});
  return workspace.read("kernels.hsaco");
}

/// Takes `device` through LLVM, and replaces it by its code object.
LogicalResult compileToCodeObject(gpu::GPUModuleOp device,
                                  CodeGenerator &generator, StringRef chip,
                                  amdgpu::Chipset chipset,
                                  const TargetOptions &options) {
  if (failed(generator.translate(device, "agent")))
    return failure();
  llvm::Module &module = generator.getModule();
  assignAddressSpaces(module);
  for (llvm::Function &function : module)
    if (function.getCallingConv() == llvm::CallingConv::AMDGPU_KERNEL)
      declareGroupSize(function);
  module.setModuleFlag(llvm::Module::Error, "amdhsa_code_object_version",
                       codeObjectVersion);
  if (failed(linkDeviceLibraries(generator)))
    return failure();
  configureDeviceLibraries(module, chipset, options);
  generator.optimize(options);
  // The usual scheduler goes over each block several times for an occupancy
  // that such code cannot reach, and each move renumbers all of it.
  if (hasCutBlocks(module))
    for (llvm::Function &function : module)
      if (!function.isDeclaration())
        function.addFnAttr("amdgpu-sched-strategy", "max-memory-clause");
  FailureOr<std::string> code = generator.emitObject();
  if (succeeded(code))
    code = linkCodeObject(generator.getLoc(), *code);
  if (failed(code))
    return failure();
  replaceWithBinary(
      device,
      ROCDL::ROCDLTargetAttr::get(device.getContext(), 3, triple, chip, "",
                                  std::to_string(codeObjectVersion)),
      gpu::CompilationTarget::Binary, *code);
  return success();
}

void registerDialects(DialectRegistry &registry) {
  insertLoweredDialects(registry);
  registerLLVMDialects(registry);
  registerROCDLDialectTranslation(registry);
}

struct LowerToROCDLPass : impl::LowerToROCDLBase<LowerToROCDLPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registerDialects(registry);
  }

  void runOnOperation() override {
    if (failed(lowerToROCDL(getOperation(), {chip, fastMath, flushDenormals})))
      signalPassFailure();
  }
};

} // namespace

LogicalResult lowerToROCDL(ModuleOp module, const TargetOptions &options) {
  loadDialects(module.getContext(), registerDialects);
  std::string chip = options.chip.empty() ? "gfx942" : options.chip;
  Location loc = getFirstLocation(module);
  CodeGenerator generator(loc);
  if (failed(generator.selectMachine(triple, chip)))
    return failure();
  FailureOr<amdgpu::Chipset> chipset = amdgpu::Chipset::parse(chip);
  if (failed(chipset) || chipset->majorVersion < 9)
    return emitError(loc) << "the chip '" << chip
                          << "' is not gfx900 or a later one";
  GpuLoweringOptions lowering;
  lowering.subgroupSize = getWavefrontSize(*chipset);
  lowering.matrixChip = chip;
  lowering.roundsProducts = options.noFma;
  forbidWaitingGroups(module);

  using Device = gpu::GPUModuleOp;
  Pipeline passes(module);
  passes.add<ModuleOp>("lower-to-gpu", lowerToGPU, lowering);
  passes.add<ModuleOp>("check-group-sizes", checkGroupSizes, maxGroupItems,
                       chip);
  passes.add<ModuleOp>("split-large-grids", splitLargeGrids, maxGroups);
  passes.add<ModuleOp>("merge-device-modules", mergeDeviceModules);
  passes.add<gpu::GPUFuncOp>("mark-no-alias", markNoAlias);
  passes.add<Device>("narrow-shuffles", narrowShuffles);
  passes.add<Device>("convert-to-rocdl", convertToROCDL, *chipset, options);
  passes.add<Device>("compile-to-code-object", compileToCodeObject, generator,
                     chip, *chipset, options);
  return passes.run();
}

} // namespace mlir::loopy
