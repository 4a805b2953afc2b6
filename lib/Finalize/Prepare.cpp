// The stages between a transformed kernel and its lowering, in order.

#include "LoopyDialect/Transforms/Prepare.h"
#include "LoopyDialect/Analysis/Liveness.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/AutomaticAxes.h"
#include "LoopyDialect/Transforms/CallPasses.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/LaunchPasses.h"
#include "LoopyDialect/Transforms/PreparePasses.h"
#include "LoopyDialect/Transforms/ReductionPasses.h"
#include "Stages.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_PREPAREKERNEL
#define GEN_PASS_DEF_LINEARIZE
#include "LoopyDialect/Transforms/PreparePasses.h.inc"

/// Whether a schedule that the kernel has may have been made for another
/// kernel.
static bool isUnprepared(KernelOp kernel) {
  WalkResult found = kernel.walk([](Operation *op) {
    auto iname = dyn_cast<InameOp>(op);
    return isa<CallOp, ReduceOp>(op) ||
                   (iname && iname.hasTag(TagKind::LocalAuto))
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return found.wasInterrupted();
}

LogicalResult prepareKernel(KernelOp kernel, Races races) {
  if (ScheduleOp schedule = kernel.getSchedule();
      schedule && isUnprepared(kernel))
    return emitError(schedule.getLoc())
           << "a kernel with calls, reductions or 'l.auto' cannot have a "
              "schedule yet";
  if (failed(inlineAllCalls(kernel)) || failed(expandAllRules(kernel)) ||
      failed(assignAutomaticAxes(kernel)) ||
      failed(realizeReductions(kernel, races)) ||
      failed(inferAddressSpaces(kernel)))
    return failure();
  settleDataBounds(kernel);
  if (failed(privatizeLanes(kernel)))
    return failure();
  ScheduleOp schedule = kernel.getSchedule();
  return schedule ? schedule.verifyRegions() : success();
}

/// Linearizes, and runs the checks that the kernel has not turned off.
static LogicalResult scheduleKernel(KernelOp kernel, bool withChecks) {
  KernelSets sets(kernel);
  LoopNesting nesting(sets);
  KernelAccesses accesses(sets);
  KernelChecker checker(accesses, nesting);
  auto runs = [&](StringRef check) {
    return withChecks && !kernel.skipsCheck(check);
  };

  if ((runs("bounds") && failed(checker.checkBounds())) ||
      (runs("order") && failed(checker.checkOrder())) ||
      (!kernel.getSchedule() && failed(buildLoopTree(sets, nesting))) ||
      (withChecks && failed(checkLiveAcrossLaunches(kernel))))
    return failure();
  WalkResult result =
      kernel.getSchedule().walk([&](LaunchOp launch) -> WalkResult {
        Grid grid(sets, launch);
        if ((withChecks && failed(checker.checkAxes(launch, grid))) ||
            (runs("races") && (failed(checker.checkRaces(launch, grid)) ||
                               failed(checker.checkCopies(launch, grid)))))
          return failure();
        return insertBarriers(launch, grid, accesses,
                              withChecks ? &checker : nullptr);
      });
  return failure(result.wasInterrupted());
}

LogicalResult linearize(KernelOp kernel) {
  return kernel.getSchedule() ? success()
                              : scheduleKernel(kernel, /*withChecks=*/false);
}

LogicalResult finalizeKernel(KernelOp kernel) {
  if (failed(prepareKernel(kernel)) || failed(saveAcrossAddedBarriers(kernel)))
    return failure();
  return scheduleKernel(kernel, /*withChecks=*/true);
}

namespace {

struct PrepareKernelPass
    : KernelPass<impl::PrepareKernelBase<PrepareKernelPass>> {
  using KernelPass::KernelPass;
  LogicalResult transform(KernelOp kernel) override {
    return kernel.getFunction() ? success() : prepareKernel(kernel);
  }
};

struct LinearizePass : KernelPass<impl::LinearizeBase<LinearizePass>> {
  using KernelPass::KernelPass;
  LogicalResult transform(KernelOp kernel) override {
    return success(kernel.getFunction() ||
                   (succeeded(prepareKernel(kernel)) &&
                    succeeded(saveAcrossAddedBarriers(kernel)) &&
                    succeeded(linearize(kernel))));
  }
};

} // namespace
} // namespace mlir::loopy
