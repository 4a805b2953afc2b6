// Replaces several kernels by one that does the work of all.

#include "Fusion.h"
#include "LoopyDialect/Dialect/Checkpoint.h"
#include "LoopyDialect/Transforms/Actions.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy {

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

static LogicalResult checkSources(ArrayRef<KernelOp> sources) {
  for (KernelOp source : sources)
    if (source.getFunction() ||
        !SymbolTable::symbolKnownUseEmpty(source, source->getParentOp()))
      return emitError(source.getLoc())
             << "cannot fuse '" << source.getSymName()
             << "', because it is a function or is invoked";
  return success();
}

static LogicalResult refuseEdge(Location loc, const Twine &text, size_t count) {
  return emitError(loc)
         << "the data flow '" << text.str()
         << "' is not a variable and two different kernels, from 0 to "
         << count - 1 << ", as in 'x:0:1'";
}

static LogicalResult merge(Fusion &fusion, const Fusing &how,
                           SmallVector<size_t> &sequence) {
  if (failed(fusion.mergeArguments()))
    return failure();
  if (how.mergesEqualTables)
    fusion.mergeEqualTables();
  if (failed(fusion.mergeResultsOf(how.collapsed)))
    return failure();
  fusion.rememberParts();
  if (failed(fusion.mergeInames()))
    return failure();
  fusion.mergeEqualRules();
  if (failed(fusion.collapse(how.collapsed)))
    return failure();
  fusion.renameApart(how.suffixes);
  return fusion.addDataFlow(how.dataFlow, sequence);
}

/// Gives `kernel` the name and the contents of `fused`.
static void takeOver(KernelOp kernel, KernelOp fused) {
  for (Operation &op : llvm::make_early_inc_range(*kernel.getBody()))
    eraseDeclaration(&op);
  kernel.getBody()->getOperations().splice(kernel.getBody()->end(),
                                           fused.getBody()->getOperations());
  kernel.setSymName(fused.getSymName());
  kernel.setUncheckedAttr(fused.getUncheckedAttr());
}

static void removeFromModule(Transaction &edit, KernelOp kernel) {
  Block *module = kernel->getBlock();
  Block::iterator next = std::next(kernel->getIterator());
  kernel->remove();
  edit.onUndo([module, next, owner = OwningOpRef<KernelOp>(kernel)]() mutable {
    module->getOperations().insert(next, owner.release());
  });
}

LogicalResult fuseKernels(Transaction &edit, ArrayRef<KernelOp> others,
                          const Fusing &how) {
  KernelOp kernel = edit.getKernel();
  SmallVector<KernelOp> sources = {kernel};
  llvm::append_range(sources, others);
  auto names =
      llvm::map_to_vector(sources, [](KernelOp op) { return op.getSymName(); });
  std::string name = how.name.empty() ? llvm::join(names, "_and_") : how.name;
  if (failed(checkSources(sources)) ||
      failed(checkNames(sources, name, how.suffixes)))
    return failure();
  for (const auto &[variable, from, to] : how.dataFlow)
    if (from == to || std::max(from, to) >= sources.size())
      return refuseEdge(kernel.getLoc(),
                        variable + ":" + Twine(from) + ":" + Twine(to),
                        sources.size());

  OpBuilder builder(kernel);
  OwningOpRef<KernelOp> fused =
      KernelOp::create(builder, kernel.getLoc(), name);
  Fusion fusion(*fused, sources);
  SmallVector<size_t> sequence;
  if (failed(merge(fusion, how, sequence)))
    return failure();
  Changes changes;
  KernelOp before = fusion.buildSequence(sequence, changes);
  auto step = [&] {
    takeOver(kernel, *fused);
    fused = nullptr;
    if (failed(edit.prove(before, "sharing the loops of the kernels", changes)))
      return failure();
    for (KernelOp other : SetVector<KernelOp>(llvm::from_range, others))
      if (other != kernel)
        removeFromModule(edit, other);
    return success();
  };
  if (failed(edit.rewrite("fuse-kernels", step)))
    return failure();
  auto called =
      llvm::map_to_vector(sequence, [&](size_t part) { return names[part]; });
  edit.getContext()->executeAction<FusionAction>([] {}, {}, kernel.getSymName(),
                                                 called);
  return success();
}

FailureOr<KernelOp> fuseKernels(ModuleOp module, Arguments &arguments) {
  if (!arguments.text("kernel").empty())
    return emitError(optionLocation(module))
           << "--fuse-kernels takes 'kernels' and 'name', not 'kernel'";
  SmallVector<KernelOp> sources;
  if (arguments.items("kernels").empty())
    sources =
        llvm::filter_to_vector(module.getOps<KernelOp>(),
                               [](KernelOp op) { return !op.getFunction(); });
  for (const std::string &name : arguments.texts("kernels"))
    if (!sources.emplace_back(requireKernel(module, name)))
      return failure();
  if (sources.size() < 2)
    return emitError(optionLocation(module))
           << "fusing takes at least two kernels";

  Fusing how = {{},
                arguments.text("name"),
                arguments.texts("suffixes"),
                !arguments.truth("duplicate-initialized"),
                arguments.texts("collapse-insn-ids")};
  for (const std::string &text : arguments.texts("data-flow")) {
    auto [variable, ends] = StringRef(text).split(':');
    Fusing::Edge &edge =
        how.dataFlow.emplace_back(Fusing::Edge{variable.str(), 0, 0});
    if (ends.split(':').first.getAsInteger(10, edge.from) ||
        ends.split(':').second.getAsInteger(10, edge.to))
      return refuseEdge(sources[0].getLoc(), text, sources.size());
  }
  Transaction edit(sources[0]);
  auto fuse = [&] {
    return fuseKernels(edit, ArrayRef(sources).drop_front(), how);
  };
  if (failed(arguments.truth("restate") ? edit.restate(fuse) : fuse()) ||
      failed(edit.commit()))
    return failure();
  return sources[0];
}

const Transformation FuseKernelsTransformation = {
    [](Transaction &edit, Arguments &) -> LogicalResult {
      return edit.emitError() << "fusing takes at least two kernels";
    },
    nullptr,
    [](ModuleOp module, Arguments &arguments) -> LogicalResult {
      return fuseKernels(module, arguments);
    }};

} // namespace mlir::loopy
