// Compiles the GPU form to an AMD code object.

#include "LoopyDialect/Conversion/GPUToROCDL.h"

#include "LoopyDialect/Conversion/BinaryPasses.h"
#include "LoopyDialect/Conversion/GPUCommon.h"
#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Conversion/Workspace.h"
#include "mlir/Conversion/AMDGPUToROCDL/AMDGPUToROCDL.h"
#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/AMDGPUAddrSpace.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"
#include "llvm/TargetParser/Host.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_LOWERTOROCDL
#include "LoopyDialect/Conversion/BinaryPasses.h.inc"

namespace {

constexpr StringLiteral triple = "amdgcn-amd-amdhsa";
constexpr int64_t maxGroupItems = 1024;
/// HIP needs fewer than 2^32 work-items along each axis of a launch.
constexpr int64_t maxGroupsX = UINT32_MAX / maxGroupItems;
constexpr int64_t maxGroupsYZ = 65535;
/// Version 5 is the newest that ROCm 5 loads, and later releases load it too.
constexpr unsigned codeObjectVersion = 500;

/// RDNA runs wavefronts of 32 by default, and the older families only of 64.
unsigned getWavefrontSize(amdgpu::Chipset chipset) {
  return chipset.majorVersion >= 10 ? 32 : 64;
}

void moveToPrivateSpace(llvm::AllocaInst &alloca) {
  llvm::IRBuilder<> b(&alloca);
  llvm::AllocaInst *moved =
      b.CreateAlloca(alloca.getAllocatedType(), llvm::AMDGPUAS::PRIVATE_ADDRESS,
                     alloca.getArraySize());
  moved->setAlignment(alloca.getAlign());
  alloca.replaceAllUsesWith(b.CreateAddrSpaceCast(moved, alloca.getType()));
  alloca.eraseFromParent();
}

void moveToConstantSpace(llvm::GlobalVariable &table) {
  auto *moved = new llvm::GlobalVariable(
      *table.getParent(), table.getValueType(), true, table.getLinkage(),
      table.getInitializer(), "", &table, llvm::GlobalValue::NotThreadLocal,
      llvm::AMDGPUAS::CONSTANT_ADDRESS);
  moved->takeName(&table);
  moved->setAlignment(table.getAlign());
  table.replaceAllUsesWith(
      llvm::ConstantExpr::getAddrSpaceCast(moved, table.getType()));
  table.eraseFromParent();
}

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

/// The lowered form leaves private arrays and tables in the default address
/// space, in which this back end cannot place anything.
void adaptToBackEnd(llvm::Module &module) {
  for (llvm::GlobalVariable &global :
       llvm::make_early_inc_range(module.globals()))
    if (global.getAddressSpace() == 0 && global.isConstant() &&
        global.hasInitializer())
      moveToConstantSpace(global);
  for (llvm::Function &function : module) {
    if (function.getCallingConv() == llvm::CallingConv::AMDGPU_KERNEL)
      declareGroupSize(function);
    for (llvm::Instruction &instruction :
         llvm::make_early_inc_range(llvm::instructions(function))) {
      auto *alloca = dyn_cast<llvm::AllocaInst>(&instruction);
      if (alloca && alloca->getAddressSpace() == 0)
        moveToPrivateSpace(*alloca);
    }
  }
  module.setModuleFlag(llvm::Module::Error, "amdhsa_code_object_version",
                       codeObjectVersion);
}

/// The folder of ROCm's device libraries, or empty.
std::string findDeviceLibraries() {
  SmallVector<std::string> roots;
  if (auto root = llvm::sys::Process::GetEnv("ROCM_PATH");
      root && !root->empty())
    roots.push_back(*root);
  else
    roots = {
        "/opt/rocm",
        "/usr/lib/" +
            llvm::Triple(llvm::sys::getProcessTriple()).getArchName().str() +
            "-linux-gnu"};
  for (const std::string &root : roots)
    if (llvm::sys::fs::exists(root + "/amdgcn/bitcode/ocml.bc"))
      return root + "/amdgcn/bitcode/";
  return "";
}

/// `hypotf` is `__ocml_hypot_f32`.
std::string getDeviceLibraryName(const llvm::Function &function) {
  StringRef name = function.getName();
  if (name.starts_with("__oc"))
    return name.str();
  bool isSingle = !function.arg_empty() &&
                  function.getArg(0)->getType()->isFloatTy() &&
                  name.consume_back("f");
  return ("__ocml_" + name + (isSingle ? "_f32" : "_f64")).str();
}

/// Defines the constants through which the device libraries are configured.
void configureDeviceLibraries(llvm::Module &module, amdgpu::Chipset chipset,
                              const TargetOptions &options) {
  unsigned isa = (chipset.majorVersion * 1000) + (chipset.minorVersion * 100) +
                 chipset.steppingVersion;
  const std::pair<StringRef, unsigned> settings[] = {
      {"__oclc_ABI_version", codeObjectVersion},
      {"__oclc_ISA_version", isa},
      {"__oclc_correctly_rounded_sqrt32", !options.fastMath},
      {"__oclc_daz_opt", options.flushDenormals},
      {"__oclc_finite_only_opt", false},
      {"__oclc_unsafe_math_opt", options.fastMath},
      {"__oclc_wavefrontsize64", getWavefrontSize(chipset) == 64}};
  for (auto [name, value] : settings) {
    if (llvm::GlobalVariable *global = module.getNamedGlobal(name)) {
      global->setInitializer(
          llvm::ConstantInt::get(global->getValueType(), value));
      global->setConstant(true);
      global->setLinkage(llvm::GlobalValue::InternalLinkage);
    }
  }
}

LogicalResult linkDeviceLibraries(CodeGenerator &generator, Location loc) {
  llvm::Module &module = generator.getModule();
  for (llvm::Function *function : getUndefinedFunctions(module))
    redirect(*function, getDeviceLibraryName(*function));
  for (StringRef file : {"ocml.bc", "ockl.bc"}) {
    SmallVector<llvm::Function *> needed = getUndefinedFunctions(module);
    if (needed.empty())
      return success();
    std::string folder = findDeviceLibraries();
    if (folder.empty()) {
      InFlightDiagnostic error = emitError(loc);
      error << "'" << needed.front()->getName().str()
            << "' needs ROCm's device libraries, which were not found";
      error.attachNote() << "install rocm-device-libs, or set ROCM_PATH to the "
                            "folder that holds amdgcn/bitcode/ocml.bc";
      return error;
    }
    if (failed(generator.link(folder + file.str())))
      return failure();
  }
  if (auto missing = getUndefinedFunctions(module); !missing.empty())
    return emitError(loc) << "ROCm's device libraries have no function '"
                          << missing.front()->getName().str() << "'";
  return success();
}

LogicalResult convertToROCDL(gpu::GPUModuleOp device, amdgpu::Chipset chipset,
                             const TargetOptions &options) {
  for (auto function : device.getOps<gpu::GPUFuncOp>())
    markNoAlias(function);
  if (failed(narrowShuffles(device)))
    return failure();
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

void registerDialects(DialectRegistry &registry) {
  registerLLVMDialects(registry);
  registerROCDLDialectTranslation(registry);
}

struct LowerToROCDLPass : impl::LowerToROCDLBase<LowerToROCDLPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    insertLoweredDialects(registry);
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
  if (failed(lowerToGPU(module, lowering)) ||
      failed(checkGroupSizes(module, maxGroupItems, chip)))
    return failure();
  splitLargeGrids(module, {maxGroupsX, maxGroupsYZ, maxGroupsYZ});
  gpu::GPUModuleOp device = mergeDeviceModules(module);
  if (!device)
    return success();
  if (failed(convertToROCDL(device, *chipset, options)) ||
      failed(generator.translate(device, "agent")))
    return failure();
  adaptToBackEnd(generator.getModule());
  if (failed(linkDeviceLibraries(generator, loc)))
    return failure();
  configureDeviceLibraries(generator.getModule(), *chipset, options);
  generator.optimize(options);
  FailureOr<std::string> code = generator.emitObject();
  if (succeeded(code))
    code = linkCodeObject(loc, *code);
  if (failed(code))
    return failure();
  replaceWithBinary(
      device,
      ROCDL::ROCDLTargetAttr::get(module.getContext(), 3, triple, chip, "",
                                  std::to_string(codeObjectVersion)),
      gpu::CompilationTarget::Binary, *code);
  return success();
}

} // namespace mlir::loopy
