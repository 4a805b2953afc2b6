// The checks of a whole kernel, which run when it is lowered or on request.

#ifndef LOOPYDIALECT_ANALYSIS_CHECKS_H
#define LOOPYDIALECT_ANALYSIS_CHECKS_H

#include "LoopyDialect/Analysis/Execution.h"
#include "LoopyDialect/Analysis/Grid.h"

namespace mlir::loopy {

/// Checks a prepared kernel. What is proved wrong is an error with a witness.
class KernelChecker {
public:
  explicit KernelChecker(Execution &execution)
      : execution(execution), accesses(execution.getAccesses()),
        sets(execution.getSets()) {}

  /// Subscripts stay within extents.
  LogicalResult checkBounds();
  /// Instructions that touch the same element, one writing, have an order.
  LogicalResult checkOrder();

  /// Each instruction uses each hardware axis once, and the axes have bounds.
  LogicalResult checkAxes(LaunchOp launch, const Grid &grid);
  /// A barrier can order every conflict between work-items.
  LogicalResult checkRaces(LaunchOp launch, const Grid &grid);
  /// No reduction in `instruction` reads what it stores in an earlier iteration
  /// of a parallel iname. This one runs before reductions are realized.
  LogicalResult checkReductionInputs(InstructionOp instruction);

  /// Judges two accesses that may meet in parallel, as `what` says. That is an
  /// error unless both are plain stores to elements that are not known.
  LogicalResult judgeUndecided(const Access &a, const Access &b,
                               ValueRange parallel, const Twine &what);

  /// Reports that `what` cannot be decided, unless the variable had a warning.
  void warnUndecided(const Access &access, const Twine &what,
                     const Twine &remedy);

private:
  LogicalResult checkBounds(const Access &access);
  LogicalResult checkOrder(const Access &earlier, const Access &later);
  LogicalResult checkRace(const Access &a, const Access &b, ValueRange parallel,
                          const isl::Set &concurrent);

  Execution &execution;
  KernelAccesses &accesses;
  KernelSets &sets;
  DenseSet<Operation *> warned;
};

/// Whether either instruction declares that these need no synchronization, or
/// both accesses are atomic.
bool areExempt(const Access &a, const Access &b);

/// Those of `parallel` that differ between two instances of a witness.
SmallVector<Value> differingInames(const Witness &witness, ValueRange parallel,
                                   unsigned a = 0, unsigned b = 1);

/// `i = 0 writes` or `'fill' reads`, for one side of a witness.
std::string describeAccess(const Witness &witness, const Access &access,
                           unsigned copy, bool withId);

} // namespace mlir::loopy

#endif
