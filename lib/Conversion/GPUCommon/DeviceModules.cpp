// Measures, merges and replaces the device modules of the GPU form.

#include "LoopyDialect/Conversion/GPUCommon.h"

#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "LoopyDialect/Conversion/MatrixMarks.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::loopy {

int64_t getLocalBytes(MemRefType type) {
  uint64_t elementBytes = DataLayout().getTypeSize(type.getElementType());
  return llvm::alignTo(type.getNumElements() * elementBytes, widestAccess);
}

int64_t getLocalBytes(gpu::GPUFuncOp function) {
  int64_t bytes = 0;
  for (Value array : function.getWorkgroupAttributions())
    bytes += getLocalBytes(cast<MemRefType>(array.getType()));
  return bytes;
}

LaunchTable findLaunches(ModuleOp module) {
  SymbolTableCollection symbols;
  LaunchTable launches;
  module.walk([&](gpu::LaunchFuncOp launch) {
    if (auto function =
            symbols.lookupSymbolIn<gpu::GPUFuncOp>(module, launch.getKernel()))
      launches[function].push_back(launch);
  });
  return launches;
}

LogicalResult checkGroupSizes(ModuleOp module, int64_t maxItems,
                              StringRef chip) {
  for (auto device : module.getOps<gpu::GPUModuleOp>()) {
    for (auto function : device.getOps<gpu::GPUFuncOp>()) {
      int64_t items = 1;
      for (int32_t size :
           function.getKnownBlockSize().value_or(ArrayRef<int32_t>()))
        items = llvm::SaturatingMultiply<uint32_t>(items, size);
      if (items > maxItems)
        return emitError(function.getLoc())
               << "'" << function.getName() << "' needs " << items
               << " work-items in a group, but " << chip << " allows "
               << maxItems;
    }
  }
  return success();
}

/// A name of letters, digits and underscores that is not in `taken` yet. Only
/// a kernel's is its own, so that no other can be a word of the assembler's.
static std::string chooseName(Operation *symbol, llvm::StringSet<> &taken) {
  std::string stem = SymbolTable::getSymbolName(symbol).str();
  for (char &c : stem)
    c = llvm::isAlnum(c) ? c : '_';
  if (!isa<gpu::GPUFuncOp>(symbol) || stem.empty() || !llvm::isAlpha(stem[0]))
    stem = "loopy_" + stem;
  std::string name = stem;
  for (unsigned suffix = 0; !taken.insert(name).second; ++suffix)
    name = stem + "_" + std::to_string(suffix);
  return name;
}

static void merge(ModuleOp module, ArrayRef<gpu::GPUModuleOp> devices) {
  if (devices.empty())
    return;
  gpu::GPUModuleOp merged = devices.front();
  llvm::StringSet<> taken;
  DenseMap<Attribute, SymbolRefAttr> launchTargets;
  for (gpu::GPUModuleOp device : devices) {
    DenseMap<Attribute, FlatSymbolRefAttr> renamed;
    for (auto symbol :
         llvm::make_early_inc_range(device.getOps<SymbolOpInterface>())) {
      auto old = FlatSymbolRefAttr::get(symbol.getNameAttr());
      if (isa<func::FuncOp>(*symbol) && symbol.isDeclaration()) {
        if (!taken.insert(symbol.getName()).second)
          symbol.erase();
        continue;
      }
      symbol.setName(
          StringAttr::get(module.getContext(), chooseName(symbol, taken)));
      auto fresh = renamed[old] = FlatSymbolRefAttr::get(symbol.getNameAttr());
      launchTargets[SymbolRefAttr::get(device.getNameAttr(), old)] =
          SymbolRefAttr::get(merged.getNameAttr(), fresh);
    }
    renameSymbolUses(device, renamed);
    if (device == merged)
      continue;
    merged.getBody()->getOperations().splice(merged.getBody()->end(),
                                             device.getBody()->getOperations());
    device.erase();
  }
  module.walk([&](gpu::LaunchFuncOp launch) {
    if (SymbolRefAttr target = launchTargets.lookup(launch.getKernel()))
      launch.setKernelAttr(target);
  });
}

void mergeDeviceModules(ModuleOp module) {
  for (bool isForHopper : {false, true})
    merge(module, llvm::filter_to_vector(module.getOps<gpu::GPUModuleOp>(),
                                         [&](gpu::GPUModuleOp device) {
                                           return device->hasAttr(hopperMark) ==
                                                  isForHopper;
                                         }));
}

LogicalResult narrowShuffles(gpu::GPUModuleOp device) {
  SmallVector<Operation *> shuffles;
  device.walk([&](gpu::ShuffleOp shuffle) { shuffles.push_back(shuffle); });
  RewritePatternSet patterns(device.getContext());
  populateGpuShufflePatterns(patterns);
  return applyOpPatternsGreedily(shuffles, std::move(patterns),
                                 GreedyRewriteConfig().setStrictness(
                                     GreedyRewriteStrictness::ExistingOps));
}

void replaceWithBinary(gpu::GPUModuleOp device, Attribute target,
                       gpu::CompilationTarget format, StringRef code) {
  OpBuilder b(device);
  Attribute object =
      gpu::ObjectAttr::get(target, format, b.getStringAttr(code));
  auto binary = gpu::BinaryOp::create(b, device.getLoc(), device.getName(),
                                      nullptr, ArrayRef(object));
  if (Attribute mark = device->getDiscardableAttr(hopperMark))
    binary->setDiscardableAttr(hopperMark, mark);
  device.erase();
}

} // namespace mlir::loopy
