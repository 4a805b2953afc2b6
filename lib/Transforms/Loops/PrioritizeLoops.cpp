// --prioritize-loops: says in which order loops nest.

#include "LoopyDialect/Analysis/LoopNesting.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/LoopPasses.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_PRIORITIZELOOPS
#include "LoopyDialect/Transforms/LoopPasses.h.inc"

LogicalResult prioritizeLoops(KernelOp kernel,
                              const PrioritizeLoopsOptions &options) {
  auto inames = requireInames(kernel, options.loopPriority, "loop-priority");
  if (failed(inames))
    return failure();
  KernelSets sets(kernel);
  LoopNesting nesting(sets);
  for (auto [depth, inner] : llvm::enumerate(*inames))
    for (Value outer : ArrayRef(*inames).take_front(depth))
      if (nesting.isPrioritized(inner, outer))
        return emitError(kernel.getLoc())
               << "cannot put '" << nameOf(outer) << "' outside '"
               << nameOf(inner) << "': earlier priorities put it inside";

  OpBuilder builder(kernel.getContext());
  for (Operation &op : *kernel.getBody())
    if (isa<DomainOp, PriorityOp>(op))
      builder.setInsertionPointAfter(&op);
  PriorityOp::create(builder, kernel.getLoc(), *inames);
  return success();
}

namespace {

struct PrioritizeLoopsPass
    : KernelPass<impl::PrioritizeLoopsBase<PrioritizeLoopsPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override { return hasInames(op, *loopPriority); }

  LogicalResult transform(KernelOp op) override {
    return prioritizeLoops(op, {llvm::to_vector(loopPriority)});
  }
};

} // namespace
} // namespace mlir::loopy
