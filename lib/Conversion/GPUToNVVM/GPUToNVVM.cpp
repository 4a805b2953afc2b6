// The passes from kernels to PTX.

#include "LoopyDialect/Conversion/GPUToNVVM.h"

#include "AsyncCopies.h"
#include "Functions.h"
#include "LoopyDialect/Conversion/BinaryPasses.h"
#include "LoopyDialect/Conversion/GPUCommon.h"
#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Conversion/MatrixMarks.h"
#include "LoopyDialect/Conversion/Pipeline.h"
#include "Ptx.h"
#include "RootQuotients.h"
#include "Toolkit.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/NVPTXAddrSpace.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_LOWERTONVVM
#include "LoopyDialect/Conversion/BinaryPasses.h.inc"

namespace {

constexpr StringLiteral triple = "nvptx64-nvidia-cuda";
constexpr int64_t warpSize = 32;
constexpr int64_t maxGroupItems = 1024;
/// No array that fits a device has more groups than the x axis allows.
constexpr std::array<int64_t, 3> maxGroups = {0, 65535, 65535};
/// The first chip whose least PTX version has shuffles. From it on, PTX 8.1
/// allows larger arguments.
constexpr unsigned volta = 70;
constexpr int64_t usualArgumentBytes = 4096, voltaArgumentBytes = 32764;
/// The first chip with `cp.async`. From it on, a group can have 99 KB or more.
constexpr unsigned ampere = 80;
constexpr int64_t ampereLocalBytes = 99 * 1024;
/// Hopper's own instructions, and the period of the swizzle of their tiles.
constexpr StringLiteral hopperChip = "sm_90a";
constexpr int64_t swizzleBytes = 1024;

LogicalResult convertToNVVM(gpu::GPUModuleOp device,
                            const TargetOptions &options) {
  return convertToLLVM(
      device, options,
      [](LLVMTypeConverter &converter, RewritePatternSet &patterns) {
        configureGpuToNVVMTypeConverter(converter);
        populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/2);
        populateAsyncCopyPatterns(converter, patterns);
      });
}

/// Aligns local arrays for vector accesses, and declares the memory that is
/// requested at launch as PTX requires: `.extern`, without a size.
void adaptLocalArrays(llvm::Module &module, int64_t alignment) {
  for (llvm::GlobalVariable &array : module.globals()) {
    if (array.getAddressSpace() != llvm::NVPTXAS::ADDRESS_SPACE_SHARED)
      continue;
    array.setAlignment(llvm::Align(alignment));
    if (array.getName().starts_with("__dynamic_shmem")) {
      array.setInitializer(nullptr);
      array.setLinkage(llvm::GlobalValue::ExternalLinkage);
    }
  }
}

unsigned getVersion(StringRef chip) {
  unsigned version = 0;
  chip.drop_until(llvm::isDigit).consumeInteger(10, version);
  return version;
}

LogicalResult selectChip(CodeGenerator &generator, StringRef chip) {
  return generator.selectMachine(triple, chip,
                                 getVersion(chip) < volta ? "+ptx63" : "");
}

/// Takes `device` through LLVM, and replaces it by its PTX.
LogicalResult compileToPtx(gpu::GPUModuleOp device, StringRef chip,
                           const TargetOptions &options,
                           int64_t argumentBytes) {
  bool isForHopper = device->hasAttr(hopperMark);
  if (isForHopper)
    chip = hopperChip;
  CodeGenerator generator(device.getLoc());
  if (failed(selectChip(generator, chip)) ||
      failed(generator.translate(device, "device")) ||
      failed(linkLibdevice(generator)))
    return failure();
  adaptLocalArrays(generator.getModule(),
                   isForHopper ? swizzleBytes : widestAccess);
  mergeAccesses(generator);
  generator.getModule().setModuleFlag(llvm::Module::Override,
                                      "nvvm-reflect-ftz",
                                      uint32_t(options.flushDenormals));
  generator.optimize(options);
  expandRootQuotients(generator);
  FailureOr<std::string> ptx = generator.emitAssembly();
  if (failed(ptx))
    return failure();
  if (argumentBytes > usualArgumentBytes)
    requireVersion(*ptx, 8, 1);
  replaceWithBinary(
      device, NVVM::NVVMTargetAttr::get(device.getContext(), 3, triple, chip),
      gpu::CompilationTarget::Assembly, adaptToAssembler(*ptx));
  return success();
}

GpuLoweringOptions getLoweringOptions(unsigned version) {
  GpuLoweringOptions options;
  options.subgroupSize = warpSize;
  options.maxPaddedBytes =
      version >= ampere ? ampereLocalBytes : maxStaticLocalBytes;
  options.marksCopies = version >= ampere;
  options.speculates = true;
  return options;
}

void registerDialects(DialectRegistry &registry) {
  insertLoweredDialects(registry);
  registerLLVMDialects(registry);
  registerNVVMDialectTranslation(registry);
}

struct LowerToNVVMPass : impl::LowerToNVVMBase<LowerToNVVMPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registerDialects(registry);
  }

  void runOnOperation() override {
    if (failed(lowerToNVVM(getOperation(), {chip, fastMath, flushDenormals})))
      signalPassFailure();
  }
};

} // namespace

LogicalResult lowerToNVVM(ModuleOp module, const TargetOptions &options,
                          bool isForLibrary) {
  loadDialects(module.getContext(), registerDialects);
  std::string chip = options.chip.empty() ? "sm_80" : options.chip;
  unsigned version = getVersion(chip);
  if (CodeGenerator trial(getFirstLocation(module));
      failed(selectChip(trial, chip)))
    return failure();
  GpuLoweringOptions lowering = getLoweringOptions(version);
  lowering.matrixChip = chip;
  lowering.addsHopperVersions = isForLibrary;
  lowering.roundsProducts = options.noFma;
  int64_t allowedBytes =
      version < volta ? usualArgumentBytes : voltaArgumentBytes;
  int64_t argumentBytes = 0;

  using Device = gpu::GPUModuleOp;
  using Function = gpu::GPUFuncOp;
  Pipeline passes(module);
  passes.add<ModuleOp>("lower-to-gpu", lowerToGPU, lowering);
  passes.add<ModuleOp>("check-group-sizes", checkGroupSizes, maxGroupItems,
                       chip);
  passes.add<ModuleOp>("specialize-launches", specializeLaunches);
  passes.add<ModuleOp>("split-large-grids", splitLargeGrids, maxGroups);
  passes.add<ModuleOp>("merge-device-modules", mergeDeviceModules);
  passes.add<Function>("measure-arguments", measureArguments, chip,
                       allowedBytes, argumentBytes);
  if (!options.flushDenormals)
    passes.add<Function>("keep-subnormal-sums", keepSubnormalSums);
  passes.add<Function>("mark-no-alias", markNoAlias);
  passes.add<Function>("prepare-async-copies", prepareAsyncCopies);
  passes.add<Function>("bound-registers", boundRegisters);
  passes.add<Function>("unroll-over-local-arrays", unrollOverLocalArrays);
  passes.add<Function>("request-local-memory", requestLocalMemoryAtLaunch);
  passes.add<Device>("narrow-shuffles", narrowShuffles);
  passes.add<Device>("convert-to-nvvm", convertToNVVM, options);
  if (isForLibrary)
    passes.add<LLVM::LLVMFuncOp>("pass-tensor-maps", passTensorMapsByValue);
  passes.add<Device>("compile-to-ptx", compileToPtx, chip, options,
                     argumentBytes);
  return passes.run();
}

} // namespace mlir::loopy
