// The stages between a transformed kernel and its lowering, in order.

#include "LoopyDialect/Transforms/Prepare.h"
#include "LoopyDialect/Analysis/FrozenSets.h"
#include "LoopyDialect/Analysis/IslLimit.h"
#include "LoopyDialect/Analysis/Liveness.h"
#include "LoopyDialect/Analysis/Validator.h"
#include "LoopyDialect/Dialect/Externals.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/AutomaticAxes.h"
#include "LoopyDialect/Transforms/CallPasses.h"
#include "LoopyDialect/Transforms/LaunchPasses.h"
#include "LoopyDialect/Transforms/ReductionPasses.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "Stages.h"

namespace mlir::loopy {

/// Whether a schedule that the kernel has may have been made for another
/// kernel.
static bool isUnprepared(KernelOp kernel) {
  WalkResult found = kernel.walk([](Operation *op) {
    auto iname = dyn_cast<InameOp>(op);
    auto call = dyn_cast<CallOp>(op);
    return isa<ReduceOp, ScanOp>(op) || (call && !isExternal(call)) ||
                   (iname && iname.hasTag(TagKind::LocalAuto))
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return found.wasInterrupted();
}

static LogicalResult prepare(KernelOp kernel, Races races) {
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

LogicalResult prepareKernel(KernelOp kernel, Races races) {
  return withinIslLimit(kernel, [&] { return prepare(kernel, races); });
}

/// Adds the local barriers. With a `checker`, it refuses what none can order.
static LogicalResult addBarriers(Execution &execution, KernelChecker *checker) {
  WalkResult result =
      execution.getKernel().getSchedule().walk([&](LaunchOp launch) {
        Grid grid(execution.getSets(), launch);
        return WalkResult(insertBarriers(launch, grid, execution, checker));
      });
  return failure(result.wasInterrupted());
}

static LogicalResult addLoopTree(Execution &execution) {
  return success(
      execution.getKernel().getSchedule() ||
      succeeded(buildLoopTree(execution.getSets(), execution.getNesting())));
}

LogicalResult linearize(KernelOp kernel) {
  if (kernel.getSchedule())
    return success();
  Execution execution(kernel);
  return success(succeeded(addLoopTree(execution)) &&
                 succeeded(addBarriers(execution, nullptr)));
}

/// Linearizes, and proves that the machine gives the kernel the flow that it
/// means, as far as the kernel has not turned that off.
static LogicalResult validate(KernelOp kernel) {
  auto runs = [&](StringRef check) { return !kernel.skipsCheck(check); };
  Execution execution(kernel);
  FrozenSets frozen(execution.getSets());
  KernelChecker checker(execution);
  if ((runs("bounds") && failed(checker.checkBounds())) ||
      (runs("order") && failed(checker.checkOrder())) ||
      failed(addLoopTree(execution)) ||
      failed(checkLiveAcrossLaunches(execution)))
    return failure();
  WalkResult result = kernel.getSchedule().walk([&](LaunchOp launch) {
    Grid grid(execution.getSets(), launch);
    return WalkResult(
        failure(failed(checker.checkAxes(launch, grid)) ||
                (runs("races") && failed(checker.checkRaces(launch, grid)))));
  });
  if (result.wasInterrupted() ||
      (runs("races") && failed(checkCopies(execution))))
    return failure();
  auto unsure = checkUnwritten(execution);
  if (failed(unsure))
    return failure();
  if (unsure->empty())
    return addBarriers(execution, &checker);

  if (failed(zeroTemporaries(kernel, *unsure)))
    return failure();
  Execution cleared(kernel);
  KernelChecker second(cleared);
  return addBarriers(cleared, &second);
}

LogicalResult finalizeKernel(KernelOp kernel) {
  return withinIslLimit(kernel, [&] {
    return success(succeeded(prepareKernel(kernel)) &&
                   succeeded(saveAcrossAddedBarriers(kernel)) &&
                   succeeded(validate(kernel)));
  });
}

LogicalResult prepareKernel(Transaction &edit) {
  return edit.rewrite("prepare-kernel",
                      [&] { return prepareKernel(edit.getKernel()); });
}

LogicalResult linearize(Transaction &edit) {
  KernelOp kernel = edit.getKernel();
  return edit.rewrite("linearize", [&] {
    return success(succeeded(prepareKernel(kernel)) &&
                   succeeded(saveAcrossAddedBarriers(kernel)) &&
                   succeeded(linearize(kernel)));
  });
}

const Transformation PrepareKernelTransformation = {
    [](Transaction &edit, Arguments &) {
      return edit.getKernel().getFunction() ? success() : prepareKernel(edit);
    }};

const Transformation LinearizeTransformation = {
    [](Transaction &edit, Arguments &) {
      return edit.getKernel().getFunction() ? success() : linearize(edit);
    }};

} // namespace mlir::loopy
