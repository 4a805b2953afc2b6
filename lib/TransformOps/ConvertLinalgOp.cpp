// Converts the ops that a handle holds to kernels.

#include "LoopyDialect/Conversion/ToLoopyPasses.h"
#include "Ops.h"

namespace mlir::loopy {

void ConvertLinalgOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  transform::consumesHandle(getTargetMutable(), effects);
  transform::producesHandle(getOperation()->getOpResults(), effects);
  transform::modifiesPayload(effects);
}

DiagnosedSilenceableFailure
ConvertLinalgOp::apply(transform::TransformRewriter &,
                       transform::TransformResults &results,
                       transform::TransformState &state) {
  DenseSet<Operation *> chosen;
  SetVector<ModuleOp> modules;
  for (Operation *target : state.getPayloadOps(getTarget()))
    target->walk([&](Operation *op) {
      chosen.insert(op);
      if (auto module = op->getParentOfType<ModuleOp>())
        modules.insert(module);
    });
  SmallVector<KernelOp> kernels;
  for (ModuleOp module : modules)
    llvm::append_range(
        kernels, convertLinalgToLoopy(module, {true, [&](Operation *op) {
                                                 return chosen.contains(op);
                                               }}));
  results.set(cast<OpResult>(getKernels()), kernels);
  if (kernels.empty())
    return emitSilenceableError()
           << "the target holds nothing that can be converted";
  return DiagnosedSilenceableFailure::success();
}

} // namespace mlir::loopy
