// Reports that isl has taken too many steps.

#include "LoopyDialect/Analysis/IslLimit.h"
#include "LoopyDialect/Dialect/Diagnostics.h"
#include "LoopyDialect/Polyhedral/Budgets.h"
#include "LoopyDialect/Polyhedral/ThreadContext.h"
#include "llvm/Support/SaveAndRestore.h"

#include <atomic>

namespace mlir::loopy {

static std::atomic<unsigned> islSeconds = defaultIslSeconds;

void setIslLimit(unsigned seconds) { islSeconds = seconds; }

uint64_t getIslStepLimit() {
  unsigned seconds = islSeconds;
  return seconds ? seconds * islStepsPerSecond : UINT64_MAX;
}

static bool isSpent() {
  isl::threadContext().renewBudget();
  return isl::isTotalSpent();
}

LogicalResult withinIslLimit(KernelOp kernel,
                             function_ref<LogicalResult()> work) {
  static thread_local bool isRunning = false;
  if (isRunning)
    return success(!isSpent() && succeeded(work()) && !isSpent());

  // The work may erase the kernel.
  Location loc = kernel.getLoc();
  StringAttr name = kernel.getSymNameAttr();
  // A whole model is as many kernels as it has launches.
  uint64_t barriers =
      llvm::count_if(kernel.getOps<InstructionOp>(), [](InstructionOp op) {
        return op.getBarrier() && op.getBarrier().isGlobal();
      });
  uint64_t steps =
      llvm::SaturatingMultiply(getIslStepLimit(), 1 + barriers / 8);
  {
    llvm::SaveAndRestore running(isRunning, true);
    isl::TotalBudget total(steps);
    // What a pass makes of unanswered questions would only mislead.
    ThreadDiagnosticHandler filter(
        loc.getContext(), [](Diagnostic &) { return success(isSpent()); });
    LogicalResult result = work();
    if (!isSpent())
      return result;
  }
  InFlightDiagnostic error = emitError(loc);
  error << "isl has taken more than " << steps << " steps on the sets of '"
        << name.getValue() << "'";
  error.attachNote() << "simplify its domains, subscripts and conditions, or "
                        "raise --isl-seconds";
  return error;
}

} // namespace mlir::loopy
