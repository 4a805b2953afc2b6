// Compiles the GPU form to PTX.

#include "LoopyDialect/Conversion/GPUToNVVM.h"

#include "AsyncCopies.h"
#include "LoopyDialect/Conversion/BinaryPasses.h"
#include "LoopyDialect/Conversion/GPUCommon.h"
#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Conversion/Workspace.h"
#include "LoopyDialect/Transforms/GpuPasses.h"
#include "Ptx.h"
#include "RootQuotients.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/NVPTXAddrSpace.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_LOWERTONVVM
#include "LoopyDialect/Conversion/BinaryPasses.h.inc"

namespace {

constexpr StringLiteral triple = "nvptx64-nvidia-cuda";
constexpr int64_t warpSize = 32;
constexpr int64_t maxGroupItems = 1024;
constexpr int64_t maxGroupsYZ = 65535;
constexpr int64_t maxStaticLocalBytes = 48 * 1024;
/// The first chip whose least PTX version has shuffles. From it on, PTX 8.1
/// allows larger arguments.
constexpr unsigned volta = 70;
constexpr int64_t usualArgumentBytes = 4096, voltaArgumentBytes = 32764;
/// The first chip with `cp.async`. From it on, a group can have 99 KB or more.
constexpr unsigned ampere = 80;
constexpr int64_t ampereLocalBytes = 99 * 1024;

/// Turns the function's local arrays into views of memory that its launches
/// request, which is the only way to get more than the static limit.
void requestLocalMemoryAtLaunch(gpu::GPUFuncOp function, ModuleOp module) {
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

  module.walk([&](gpu::LaunchFuncOp launch) {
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

/// Has a short loop over a local array unrolled, so that the loads of
/// successive iterations merge. LLVM unrolls the shortest loops fully by
/// itself.
void unrollOverLocalArrays(scf::ForOp loop) {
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

/// The most bytes that the arguments of a kernel of `device` take. Fails if
/// that is more than the chip allows.
FailureOr<int64_t> measureArguments(gpu::GPUModuleOp device, StringRef chip,
                                    int64_t allowed) {
  int64_t most = 0;
  for (auto function : device.getOps<gpu::GPUFuncOp>()) {
    int64_t bytes = 0;
    for (Type type : function.getArgumentTypes()) {
      int64_t size = type.isIntOrFloat() ? DataLayout().getTypeSize(type) : 8;
      bytes = llvm::alignToPowerOf2(bytes, size) + size;
    }
    if (bytes > allowed)
      return LogicalResult(emitError(function.getLoc())
                           << "the arguments of '" << function.getName()
                           << "' take " << bytes << " bytes, but " << chip
                           << " allows " << allowed);
    most = std::max(most, bytes);
  }
  return most;
}

/// Aligns local arrays for vector accesses, and declares the memory that is
/// requested at launch as PTX requires: `.extern`, without a size.
void adaptLocalArrays(llvm::Module &module) {
  for (llvm::GlobalVariable &array : module.globals()) {
    if (array.getAddressSpace() != llvm::NVPTXAS::ADDRESS_SPACE_SHARED)
      continue;
    array.setAlignment(llvm::Align(widestAccess));
    if (array.getName().starts_with("__dynamic_shmem")) {
      array.setInitializer(nullptr);
      array.setLinkage(llvm::GlobalValue::ExternalLinkage);
    }
  }
}

/// Links libdevice if the module calls anything, under libm's name or its own.
LogicalResult linkLibdevice(CodeGenerator &generator, Location loc) {
  constexpr StringLiteral prefix = "__nv_";
  llvm::Module &module = generator.getModule();
  SmallVector<std::string> needed;
  for (llvm::Function *function : getUndefinedFunctions(module)) {
    StringRef name = function->getName();
    needed.push_back(name.starts_with(prefix) ? name.str()
                                              : (prefix + name).str());
    redirect(*function, needed.back());
  }
  if (needed.empty())
    return success();
  std::string path = findInCudaToolkit("nvvm/libdevice/libdevice.10.bc");
  if (path.empty()) {
    InFlightDiagnostic error = emitError(loc);
    error << "'" << needed.front().substr(prefix.size())
          << "' needs CUDA's libdevice, which was not found";
    error.attachNote() << "set CUDA_HOME to the folder that holds "
                          "nvvm/libdevice/libdevice.10.bc";
    return error;
  }
  if (failed(generator.link(path)))
    return failure();
  for (StringRef name : needed)
    if (llvm::Function *function = module.getFunction(name);
        function && function->isDeclaration())
      return emitError(loc) << "CUDA's libdevice has no function '"
                            << name.drop_front(prefix.size()) << "'";
  return success();
}

LogicalResult convertToNVVM(ModuleOp module, gpu::GPUModuleOp device,
                            const TargetOptions &options) {
  for (auto function : device.getOps<gpu::GPUFuncOp>()) {
    if (!options.flushDenormals)
      keepSubnormalSums(function);
    markNoAlias(function);
    prepareAsyncCopies(function);
    boundRegisters(function);
    function.walk(unrollOverLocalArrays);
    if (getLocalBytes(function) > maxStaticLocalBytes)
      requestLocalMemoryAtLaunch(function, module);
  }
  if (failed(narrowShuffles(device)))
    return failure();
  return convertToLLVM(
      device, options,
      [](LLVMTypeConverter &converter, RewritePatternSet &patterns) {
        configureGpuToNVVMTypeConverter(converter);
        populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/2);
        populateAsyncCopyPatterns(converter, patterns);
      });
}

void registerDialects(DialectRegistry &registry) {
  registerLLVMDialects(registry);
  registerNVVMDialectTranslation(registry);
}

struct LowerToNVVMPass : impl::LowerToNVVMBase<LowerToNVVMPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    insertLoweredDialects(registry);
    registerDialects(registry);
  }

  void runOnOperation() override {
    if (failed(lowerToNVVM(getOperation(), {chip, fastMath, flushDenormals})))
      signalPassFailure();
  }
};

} // namespace

std::string findInCudaToolkit(StringRef file) {
  SmallVector<std::string> roots;
  SmallString<128> ptxas;
  if (auto home = llvm::sys::Process::GetEnv("CUDA_HOME");
      home && !home->empty()) {
    roots.push_back(*home);
  } else {
    if (!llvm::sys::fs::real_path(findProgram("ptxas"), ptxas))
      roots.emplace_back(
          llvm::sys::path::parent_path(llvm::sys::path::parent_path(ptxas)));
    roots.append({"/usr/local/cuda", "/usr/lib/cuda"});
  }
  for (const std::string &root : roots)
    if (std::string path = (root + "/" + file).str();
        llvm::sys::fs::exists(path))
      return path;
  return "";
}

LogicalResult lowerToNVVM(ModuleOp module, const TargetOptions &options) {
  loadDialects(module.getContext(), registerDialects);
  std::string chip = options.chip.empty() ? "sm_80" : options.chip;
  Location loc = getFirstLocation(module);
  CodeGenerator generator(loc);
  GpuLoweringOptions lowering;
  unsigned version = 0;
  StringRef(chip).drop_until(llvm::isDigit).consumeInteger(10, version);
  lowering.subgroupSize = warpSize;
  lowering.maxPaddedBytes =
      version >= ampere ? ampereLocalBytes : maxStaticLocalBytes;
  lowering.marksCopies = version >= ampere;
  lowering.speculates = true;
  if (failed(generator.selectMachine(triple, chip,
                                     version < volta ? "+ptx63" : "")) ||
      failed(lowerToGPU(module, lowering)) ||
      failed(checkGroupSizes(module, maxGroupItems, chip)))
    return failure();
  specializeLaunches(module);
  // No array that fits a device has more groups than the x axis allows.
  splitLargeGrids(module, {0, maxGroupsYZ, maxGroupsYZ});
  gpu::GPUModuleOp device = mergeDeviceModules(module);
  if (!device)
    return success();
  FailureOr<int64_t> argumentBytes = measureArguments(
      device, chip, version < volta ? usualArgumentBytes : voltaArgumentBytes);
  if (failed(argumentBytes) || failed(convertToNVVM(module, device, options)) ||
      failed(generator.translate(device, "device")) ||
      failed(linkLibdevice(generator, loc)))
    return failure();
  adaptLocalArrays(generator.getModule());
  mergeAccesses(generator);
  generator.getModule().setModuleFlag(llvm::Module::Override,
                                      "nvvm-reflect-ftz",
                                      uint32_t(options.flushDenormals));
  generator.optimize(options);
  expandRootQuotients(generator);
  FailureOr<std::string> ptx = generator.emitAssembly();
  if (failed(ptx))
    return failure();
  if (*argumentBytes > usualArgumentBytes)
    requireVersion(*ptx, 8, 1);
  replaceWithBinary(
      device, NVVM::NVVMTargetAttr::get(module.getContext(), 3, triple, chip),
      gpu::CompilationTarget::Assembly, adaptToAssembler(*ptx));
  return success();
}

} // namespace mlir::loopy
