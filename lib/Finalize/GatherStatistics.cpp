// Brings a copy of a kernel into the shape that statistics count.

#include "LoopyDialect/Dialect/Diagnostics.h"
#include "LoopyDialect/Transforms/Prepare.h"
#include "LoopyDialect/Transforms/ReportPasses.h"

namespace mlir::loopy {

/// What preparation makes of an instruction inherits its tags, so this one
/// follows a selection through inlining and the realizing of reductions.
static constexpr StringLiteral selectionTag = "loopy.counted";

/// Copies `kernel` and the functions beside it into `scratch`.
static KernelOp copyWithFunctions(KernelOp kernel, ModuleOp scratch) {
  auto builder = OpBuilder::atBlockEnd(scratch.getBody());
  if (auto module = kernel->getParentOfType<ModuleOp>())
    for (KernelOp other : module.getOps<KernelOp>())
      if (other != kernel && other.getFunction())
        builder.clone(*other);
  return cast<KernelOp>(builder.clone(*kernel));
}

static void markSelection(ModuleOp module,
                          function_ref<bool(InstructionOp)> isSelected) {
  Builder builder(module);
  for (KernelOp kernel : module.getOps<KernelOp>())
    for (InstructionOp instruction : kernel.getOps<InstructionOp>()) {
      if (!isSelected(instruction))
        continue;
      SmallVector<Attribute> tags = {builder.getStringAttr(selectionTag)};
      if (ArrayAttr own = instruction.getTagsAttr())
        llvm::append_range(tags, own);
      instruction.setTagsAttr(builder.getArrayAttr(tags));
    }
}

static bool isMarked(InstructionOp instruction) {
  ArrayAttr tags = instruction.getTagsAttr();
  return tags &&
         llvm::is_contained(tags.getAsValueRange<StringAttr>(), selectionTag);
}

/// Linearizes `kernel`, or warns with the reason why it cannot be.
static bool tryToLinearize(KernelOp kernel) {
  std::optional<std::pair<Location, std::string>> cause;
  {
    ThreadDiagnosticHandler keep(kernel.getContext(), [&](Diagnostic &error) {
      if (!cause && error.getSeverity() == DiagnosticSeverity::Error)
        cause = {error.getLocation(), error.str()};
    });
    if (succeeded(linearize(kernel)))
      return true;
  }
  InFlightDiagnostic warning = emitWarning(kernel.getLoc());
  warning << "launches and barriers of '" << kernel.getSymName()
          << "' are not counted, because it cannot be linearized";
  if (cause)
    warning.attachNote(cause->first) << cause->second;
  return false;
}

FailureOr<KernelStatistics> gatherStatistics(KernelOp kernel,
                                             const StatisticsOptions &options,
                                             const Bindings &parameters) {
  OwningOpRef<ModuleOp> scratch = ModuleOp::create(kernel.getLoc());
  KernelOp copy = copyWithFunctions(kernel, *scratch);
  StatisticsOptions counting = options;
  if (options.within) {
    markSelection(*scratch, options.within);
    counting.within = isMarked;
  }
  if (failed(prepareKernel(copy, Races::Ignore)))
    return failure();
  bool isLinear = tryToLinearize(copy);

  StatisticsAnalysis analysis(copy, parameters);
  if (!parameters.empty() && !analysis.admits(parameters))
    return emitError(kernel.getLoc())
           << "the parameters break an assumption of '" << kernel.getSymName()
           << "' or give one of its arrays a negative extent";
  KernelStatistics statistics = {kernel.getSymName().str()};
  statistics.tables[TableKind::Operations] = analysis.countOperations(counting);
  statistics.tables[TableKind::Accesses] = analysis.countAccesses(counting);
  statistics.tables[TableKind::Footprints] = analysis.countFootprints(counting);
  if (isLinear)
    statistics.tables[TableKind::Synchronization] =
        analysis.countSynchronization();
  statistics.launches = analysis.countLaunches();
  return statistics;
}

} // namespace mlir::loopy
