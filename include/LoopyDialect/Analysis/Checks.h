// The checks of a whole kernel, which run when it is lowered or on request.

#ifndef LOOPYDIALECT_ANALYSIS_CHECKS_H
#define LOOPYDIALECT_ANALYSIS_CHECKS_H

#include "LoopyDialect/Analysis/AccessTables.h"
#include "LoopyDialect/Analysis/Grid.h"
#include "LoopyDialect/Analysis/LoopNesting.h"

namespace mlir::loopy {

/// Marks an iname whose iterations a pass proved independent before it made
/// their accesses opaque. It silences warnings of races, and never an error.
constexpr StringLiteral independentMark = "loopy.independent";

/// Checks a prepared kernel. What is proved wrong is an error with a witness,
/// and what cannot be decided is one warning for each variable.
class KernelChecker {
public:
  KernelChecker(KernelAccesses &accesses, LoopNesting &nesting)
      : accesses(accesses), sets(accesses.getSets()), nesting(nesting) {}

  /// Subscripts stay within extents.
  LogicalResult checkBounds();
  /// Instructions that touch the same element, one writing, have an order.
  LogicalResult checkOrder();

  /// Each instruction uses each hardware axis once, and the axes have bounds.
  LogicalResult checkAxes(LaunchOp launch, const Grid &grid);
  /// A barrier can order every conflict between work-items.
  LogicalResult checkRaces(LaunchOp launch, const Grid &grid);
  /// Nothing reads from its own copy of a temporary what went to another copy.
  LogicalResult checkCopies(LaunchOp launch, const Grid &grid);
  /// No reduction in `instruction` reads what it stores in an earlier iteration
  /// of a parallel iname. This one runs before reductions are realized.
  LogicalResult checkReductionInputs(InstructionOp instruction);

  /// Reports that `what` cannot be decided, unless the variable had a warning.
  void warnUndecided(const Access &access, const Twine &what,
                     const Twine &remedy);

private:
  LogicalResult checkBounds(const Access &access);
  LogicalResult checkOrder(const Access &earlier, const Access &later);
  LogicalResult checkRace(const Access &a, const Access &b, ValueRange parallel,
                          const isl::Set &concurrent);

  KernelAccesses &accesses;
  KernelSets &sets;
  LoopNesting &nesting;
  DenseSet<Operation *> warned;
};

/// Whether either instruction declares that these need no synchronization, or
/// both accesses are atomic.
bool areExempt(const Access &a, const Access &b);

/// `i = 0 writes` or `'fill' reads`, for one side of a witness.
std::string describeAccess(const Witness &witness, const Access &access,
                           unsigned copy, bool withId);

} // namespace mlir::loopy

#endif
