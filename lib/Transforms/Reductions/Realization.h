// What the steps of realizing reductions share.

#ifndef LOOPY_LIB_TRANSFORMS_REDUCTIONS_REALIZATION_H
#define LOOPY_LIB_TRANSFORMS_REDUCTIONS_REALIZATION_H

#include "LoopyDialect/Dialect/Reductions.h"
#include "LoopyDialect/Transforms/Additions.h"

namespace mlir::loopy {

inline SmallVector<Value> without(ValueRange values, ValueRange removed) {
  return llvm::filter_to_vector(
      values, [&](Value value) { return !llvm::is_contained(removed, value); });
}

/// Whether the terms must be combined in their order. `argmin` and `argmax`
/// carry keys instead.
inline bool needsOrder(ReduceOp reduce) {
  // In this order it does not look at the body, which may have been moved.
  return !isArgumentReduction(reduce.getKind()) &&
         CollectiveOpInterface(reduce).dependsOnOrder();
}

/// Refuses the hardware inames that `op` cannot run over.
LogicalResult checkAxes(KernelSets &sets, CollectiveOpInterface op);

/// Leaves `reduce` the inames `inner`, and puts a reduction over `outer` around
/// it. Returns that.
ReduceOp nestReduction(ReduceOp reduce, ValueRange outer, ValueRange inner);

/// Makes `part` run only where `op`, of another instruction, is evaluated.
void inheritConditions(InstructionOp part, Operation *op);

/// Replaces the scans of the instructions `within`. Gives the new instructions,
/// which may hold reductions.
FailureOr<SmallVector<InstructionOp>>
realizeScans(KernelOp kernel, ArrayRef<InstructionOp> within,
             bool refusesRaces);

/// Where a reduction over a loop must end before other instructions within that
/// loop start, gives the parts loops of their own.
LogicalResult separateLoopsAtReductions(KernelOp kernel);

/// The layout of an array that has an element for each value of some inames.
struct InameBox {
  /// Adds an axis for each of `inames`. Returns one that the kernel's arguments
  /// do not bound, or null.
  Value measure(KernelSets &sets, ValueRange inames);
  /// The element at which those inames have `values`.
  SmallVector<Value> buildSubscripts(OpBuilder &builder, Location loc,
                                     ValueRange values) const;

  Layout layout;
  SmallVector<AffineExpr> lowerBounds;
};

/// Gives each of `reductions`, which lists outer ones before those inside them,
/// sequential loops that it can enter once.
LogicalResult assignReductionLoops(Additions &additions,
                                   ArrayRef<ReduceOp> reductions);

/// Carries the results of a reduction's work groups to a second launch.
class GroupResults {
public:
  /// `outer` are the inames around the reduction and `groups` its group inames.
  static FailureOr<GroupResults> create(Additions &additions, Location loc,
                                        ValueRange outer, ValueRange groups,
                                        ArrayRef<VariableOp> accumulators);

  /// Stores what a group has accumulated.
  void buildStores(OpBuilder &builder, ArrayRef<VariableOp> accumulators) const;
  /// The inames of the second launch, which visit every group's result.
  ArrayRef<Value> getInames() const { return inames; }
  /// Loads the results that these inames are at.
  SmallVector<Value> buildLoads(OpBuilder &builder) const;

private:
  explicit GroupResults(Location loc) : loc(loc) {}
  LogicalResult createInames(Additions &additions, ValueRange outer,
                             ValueRange groups);

  Location loc;
  /// The inames that tell the results apart, with the group inames last.
  SmallVector<Value> axes;
  size_t groupCount = 0;
  InameBox box;
  SmallVector<VariableOp> arrays;
  SmallVector<Value> inames;
  /// How many work-items share the last group iname's values, or 0 for one.
  int64_t width = 0;
};

} // namespace mlir::loopy

#endif
