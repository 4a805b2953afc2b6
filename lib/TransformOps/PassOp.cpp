// Runs the pass of a transform op.

#include "Ops.h"
#include "llvm/ADT/ScopeExit.h"

namespace mlir::loopy {
namespace {

/// One run of the pass.
struct Run {
  ModuleOp module;
  std::string options;
};

} // namespace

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

static FailureOr<SmallVector<Run>> planRuns(PassOp op,
                                            ArrayRef<Operation *> targets,
                                            transform::TransformState &state) {
  bool takesAll = op.findOption("kernels");
  SmallVector<Run> runs;
  for (Operation *target : targets) {
    auto kernel = dyn_cast<KernelOp>(target);
    auto module = dyn_cast<ModuleOp>(kernel ? target->getParentOp() : target);
    if (!module)
      return emitError(target->getLoc()) << "the kernel stands in no module";
    FailureOr<std::string> options =
        spellOptions(op, takesAll ? nullptr : kernel, state);
    if (failed(options))
      return failure();
    if (!kernel)
      runs.push_back({module, *options});
    else if (!takesAll)
      runs.push_back(
          {module, *options + "kernel='" + kernel.getSymName().str() + "'"});
    else if (runs.empty() || runs.back().module != module)
      runs.push_back(
          {module, *options + "kernels=" + kernel.getSymName().str()});
    else
      runs.back().options += "," + kernel.getSymName().str();
  }
  return runs;
}

static LogicalResult runPass(PassOp op, const Run &run) {
  const PassInfo *pass = PassInfo::lookup(op.getFlag());
  if (!pass)
    return op.emitError() << "the pass '" << op.getFlag()
                          << "' is not registered";
  auto passes = PassManager::on<ModuleOp>(op.getContext());
  auto refuse = [&](const Twine &message) -> LogicalResult {
    return op.emitError(message);
  };
  return failure(failed(pass->addToPipeline(passes, run.options, refuse)) ||
                 failed(passes.run(run.module)));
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
    auto runs =
        planRuns(*this, findTargets(*this, given, state).getArrayRef(), state);
    if (failed(runs))
      return failure();
    llvm::MapVector<ModuleOp, std::unique_ptr<HandleKeeper>> keepers;
    for (const Run &run : *runs) {
      if (!keepers[run.module])
        keepers[run.module] = std::make_unique<HandleKeeper>(state, run.module);
      if (failed(runPass(*this, run)))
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
