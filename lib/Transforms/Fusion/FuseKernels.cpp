// Replaces several kernels by one that does the work of all.

#include "Fusion.h"
#include "LoopyDialect/Transforms/FusionAction.h"
#include "LoopyDialect/Transforms/FusionPasses.h"
#include "LoopyDialect/Transforms/KernelPass.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_FUSEKERNELS
#include "LoopyDialect/Transforms/FusionPasses.h.inc"

static FailureOr<SmallVector<KernelOp>>
findSources(ModuleOp module, ArrayRef<std::string> names) {
  SmallVector<KernelOp> sources;
  if (names.empty())
    sources =
        llvm::filter_to_vector(module.getOps<KernelOp>(),
                               [](KernelOp op) { return !op.getFunction(); });
  for (const std::string &name : names)
    if (!sources.emplace_back(requireKernel(module, name)))
      return failure();
  if (sources.size() < 2)
    return emitError(optionLocation(module))
           << "fusing takes at least two kernels";
  for (KernelOp source : sources)
    if (source.getFunction() ||
        !SymbolTable::symbolKnownUseEmpty(source, module))
      return emitError(source.getLoc())
             << "cannot fuse '" << source.getSymName()
             << "', because it is a function or is invoked";
  return sources;
}

static bool isNamePart(StringRef text) {
  return llvm::all_of(text,
                      [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

static LogicalResult checkNames(ArrayRef<KernelOp> sources, StringRef name,
                                ArrayRef<std::string> suffixes) {
  Location loc = sources[0]->getLoc();
  Operation *holder =
      SymbolTable::lookupSymbolIn(sources[0]->getParentOp(), name);
  if (!isNamePart(name) || llvm::isDigit(name[0]) ||
      (holder && !llvm::is_contained(sources, holder)))
    return emitError(loc) << "the fused kernel cannot be called '" << name
                          << "', which is taken or no valid name";
  if (!suffixes.empty() && suffixes.size() != sources.size())
    return emitError(loc) << "there are " << sources.size() << " kernels, but "
                          << suffixes.size() << " suffixes";
  for (StringRef suffix : suffixes)
    if (!isNamePart(suffix))
      return emitError(loc) << "'" << suffix << "' cannot be part of a name";
  return success();
}

static LogicalResult fuse(Fusion fusion, const FuseKernelsOptions &options) {
  if (failed(fusion.mergeArguments()))
    return failure();
  if (!options.duplicateInitialized)
    fusion.mergeEqualTables();
  if (failed(fusion.mergeResultsOf(options.collapseInsnIds)) ||
      failed(fusion.mergeInames()))
    return failure();
  fusion.mergeEqualRules();
  if (failed(fusion.collapse(options.collapseInsnIds)))
    return failure();
  fusion.renameApart(options.suffixes);
  return fusion.addDataFlow(options.dataFlow);
}

FailureOr<KernelOp> fuseKernels(ModuleOp module,
                                const FuseKernelsOptions &options) {
  auto sources = findSources(module, options.kernels);
  if (failed(sources))
    return failure();
  std::string name = options.name;
  if (name.empty())
    name = llvm::join(
        llvm::map_range(*sources, [](KernelOp op) { return op.getSymName(); }),
        "_and_");
  if (failed(checkNames(*sources, name, options.suffixes)))
    return failure();

  OpBuilder builder(sources->front());
  OwningOpRef<KernelOp> fused =
      KernelOp::create(builder, sources->front().getLoc(), name);
  if (failed(fuse(Fusion(*fused, *sources), options)))
    return failure();
  module.getContext()->executeAction<FusionAction>([] {}, {}, name, *sources,
                                                   options.dataFlow);
  for (KernelOp source : SetVector<KernelOp>(llvm::from_range, *sources))
    source.erase();
  return fused.release();
}

namespace {
struct FuseKernelsPass : ModulePass<impl::FuseKernelsBase<FuseKernelsPass>> {
  using ModulePass::ModulePass;

  LogicalResult transformModule(ModuleOp module) override {
    if (!kernel.empty())
      return emitError(optionLocation(module))
             << "--fuse-kernels takes 'kernels' and 'name', not 'kernel'";
    return fuseKernels(module, {llvm::to_vector(kernels), name,
                                llvm::to_vector(suffixes),
                                llvm::to_vector(dataFlow), duplicateInitialized,
                                llvm::to_vector(collapseInsnIds)});
  }
};
} // namespace

} // namespace mlir::loopy
