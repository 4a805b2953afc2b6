// Applies the transformation of a transform op.

#include "LoopyDialect/Conversion/LoweringPasses.h"
#include "Ops.h"
#include "llvm/ADT/ScopeExit.h"

namespace mlir::loopy {
namespace {

/// One application, to the kernels that the arguments name or fit.
struct Run {
  ModuleOp module;
  Arguments arguments;
};

} // namespace

/// The one op that changes nothing.
static const Transformation check = {[](Transaction &edit, Arguments &) {
  KernelOp kernel = edit.getKernel();
  return kernel.getFunction() ? success() : checkKernel(kernel);
}};

void PassOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  transform::onlyReadsHandle(getOperation()->getOpOperands(), effects);
  transform::producesHandle(getOperation()->getOpResults(), effects);
  transform::modifiesPayload(effects);
}

/// The targets, with a module narrowed to the kernels whose parts the options
/// hold, since other kernels may have parts of the same names.
static SetVector<Operation *> findTargets(PassOp op,
                                          ArrayRef<Operation *> given,
                                          transform::TransformState &state) {
  SetVector<Operation *> owners, targets;
  for (Value operand : op.getOperands().drop_front())
    if (isa<transform::TransformHandleTypeInterface>(operand.getType()))
      for (Operation *part : state.getPayloadOps(operand))
        if (isa_and_nonnull<KernelOp>(part->getParentOp()))
          owners.insert(part->getParentOp());
  for (Operation *target : given) {
    auto inside = llvm::filter_to_vector(owners, [&](Operation *kernel) {
      return kernel->getParentOp() == target;
    });
    if (inside.empty() || op.findOption("kernels"))
      targets.insert(target);
    else
      targets.insert_range(inside);
  }
  return targets;
}

static FailureOr<SmallVector<Run, 0>>
planRuns(PassOp op, ArrayRef<Operation *> targets, const Arguments &defaults,
         transform::TransformState &state) {
  bool takesAll = op.findOption("kernels");
  SmallVector<Run, 0> runs;
  for (Operation *target : targets) {
    auto kernel = dyn_cast<KernelOp>(target);
    auto module = dyn_cast<ModuleOp>(kernel ? target->getParentOp() : target);
    if (!module)
      return emitError(target->getLoc()) << "the kernel stands in no module";
    if (!takesAll || !kernel || runs.empty() || runs.back().module != module) {
      runs.push_back({module, defaults});
      if (failed(readOptions(op, takesAll ? nullptr : kernel, state,
                             runs.back().arguments)))
        return failure();
    }
    if (kernel) {
      Arguments &arguments = runs.back().arguments;
      StringRef flag = takesAll ? "kernels" : "kernel";
      SmallVector<Arguments::Item> items = arguments.items(flag);
      items.push_back({kernel.getSymName().str(), kernel});
      arguments.set(flag, ArrayRef(items));
    }
  }
  return runs;
}

/// Gives each result what was created of its kind: all to a single result, or
/// else one each from every kernel.
static LogicalResult setResults(PassOp op, ArrayRef<Operation *> created,
                                transform::TransformResults &results) {
  llvm::MapVector<StringRef, SmallVector<OpResult>> kinds;
  for (OpResult result : op->getResults())
    kinds[kindOfHandle(result.getType())].push_back(result);
  for (auto &[kind, handles] : kinds) {
    llvm::MapVector<Operation *, SmallVector<Operation *>> byOwner;
    for (Operation *part : created)
      if (part->getName().stripDialect() == kind)
        byOwner[part->getParentOp()].push_back(part);
    SmallVector<SmallVector<Operation *>> payloads(handles.size());
    if (byOwner.empty())
      byOwner.insert({nullptr, {}});
    for (auto &[owner, parts] : byOwner) {
      if (handles.size() > 1 && parts.size() != handles.size())
        return op.emitError()
               << "there are " << handles.size() << " results for " << kind
               << "s, but the transformation created " << parts.size();
      for (auto [position, part] : llvm::enumerate(parts))
        payloads[position % handles.size()].push_back(part);
    }
    for (auto [handle, payload] : llvm::zip(handles, payloads))
      results.set(handle, payload);
  }
  return success();
}

DiagnosedSilenceableFailure PassOp::apply(transform::TransformRewriter &,
                                          transform::TransformResults &results,
                                          transform::TransformState &state) {
  auto given = llvm::to_vector(state.getPayloadOps(getOperand(0)));
  // `transform.alternatives` works on copies that stand in no module.
  OwningOpRef<ModuleOp> shelter = ModuleOp::create(getLoc());
  for (Operation *target : given)
    if (isa<KernelOp>(target) && !target->getBlock())
      shelter->push_back(target);
  llvm::scope_exit release([&] {
    while (!shelter->getBody()->empty())
      shelter->getBody()->front().remove();
  });

  SmallVector<Operation *> created;
  DiagnosedSilenceableFailure outcome = runSilenceably(getLoc(), [&] {
    if (failed(checkTargets(given, getLoc())))
      return failure();
    Arguments defaults;
    const Transformation *found = findTransformation(getFlag(), defaults);
    const Transformation &transformation = found ? *found : check;
    auto runs = planRuns(*this, findTargets(*this, given, state).getArrayRef(),
                         defaults, state);
    if (failed(runs))
      return failure();
    llvm::MapVector<ModuleOp, std::unique_ptr<HandleKeeper>> keepers;
    for (Run &run : *runs) {
      if (!keepers[run.module])
        keepers[run.module] = std::make_unique<HandleKeeper>(state, run.module);
      if (failed(transformation.applyTo(run.module, run.arguments)))
        return failure();
    }
    if (getNumResults() != 0)
      for (auto &[module, keeper] : keepers)
        llvm::append_range(created, keeper->findCreated());
    return success();
  });
  if (outcome.succeeded() && failed(setResults(*this, created, results)))
    return DiagnosedSilenceableFailure::definiteFailure();
  return outcome;
}

} // namespace mlir::loopy
