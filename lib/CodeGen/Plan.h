// A linearized kernel with its sets turned into bounds and guards. All work
// with isl happens here, once for every target and once for all copies of an
// unrolled loop.

#ifndef LOOPY_LIB_CODEGEN_PLAN_H
#define LOOPY_LIB_CODEGEN_PLAN_H

#include "LoopyDialect/Analysis/Grid.h"
#include "LoopyDialect/Analysis/SetExpressions.h"

#include <memory>

namespace mlir::loopy {

/// A launch's grid as expressions, axis by axis as in `Grid::getAxes`.
struct LaunchPlan {
  LaunchPlan(KernelSets &sets, LaunchOp launch) : grid(sets, launch) {}

  Grid grid;
  SmallVector<SetExpression> extents;
  DenseMap<Value, SetExpression> lowerBounds;
};

struct LongSum;

struct Step {
  enum class Kind {
    /// One instance of `instruction`.
    Statement,
    /// `instruction` for `count` lanes of `iname` from `lower`, where `test`,
    /// if there is one, holds.
    VectorStatement,
    /// `body` if `test` holds, and else `otherwise`.
    Guard,
    /// `body` for `iname` from the greatest `lower` until the least `upper`.
    /// With a `count`, it runs in blocks of so many trips, each followed by
    /// `afterBlock`.
    Loop,
    /// `count` copies of `body`, with `iname` counting up from `lower`.
    Unrolled,
    /// `body`, which has no barrier, in each work-item of the group.
    Items,
    Barrier,
    /// The operation across the group in `instruction`.
    Collective,
    /// `body` in each group of `launch`.
    Launch,
    /// What `sum` needs before its loops, after a block and after its loops.
    StartSum,
    CarrySum,
    FinishSum
  };
  /// The part of a loop's range that a step covers, if its iname has slabs.
  enum class Slab { Whole, First, Bulk, Last };

  Kind kind;
  Location loc;
  InstructionOp instruction;
  Value iname;
  SetExpression test;
  SmallVector<SetExpression, 1> lower, upper;
  /// A loop takes the values that are congruent to `phase` modulo `stride`.
  int64_t stride = 1;
  SetExpression phase;
  Slab slab = Slab::Whole;
  int64_t count = 0;
  std::unique_ptr<LaunchPlan> launch;
  std::vector<Step> body, otherwise, afterBlock;
  /// Whether the first block has code of its own, and the last no `afterBlock`.
  bool peelsBlock = false;
  /// If not 0, a loop of up to so many trips is one block.
  int64_t plainTrips = 0;
  const LongSum *sum = nullptr;
  /// A loop ends once this is false, and then need have no `upper`.
  VariableOp exitFlag;

  /// Visits this step and all under it, parents first.
  void walk(function_ref<void(const Step &)> visit) const;
};

/// What the target is like.
struct PlanOptions {
  /// Whether local axes become loops, whose guards are worth removing.
  bool loopsOverItems = true;
  /// Whether register tiles may run past the domain's edge; see `Speculation`.
  bool speculates = false;
  /// Whether code with a barrier may have a second version for full tiles.
  bool versionsBarriers = true;
  /// Whether the back end takes care of launches with a `matrixMark`.
  bool knowsMatrixUnits = false;
};

/// Plans a finalized kernel. The steps refer to `sets`.
FailureOr<std::vector<Step>> planKernel(KernelSets &sets,
                                        const PlanOptions &options = {});

} // namespace mlir::loopy

#endif
