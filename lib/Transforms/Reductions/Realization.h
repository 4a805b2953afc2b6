// What the steps of realizing reductions share.

#ifndef LOOPY_LIB_TRANSFORMS_REDUCTIONS_REALIZATION_H
#define LOOPY_LIB_TRANSFORMS_REDUCTIONS_REALIZATION_H

#include "LoopyDialect/Dialect/Reductions.h"
#include "LoopyDialect/Transforms/Additions.h"

namespace mlir::loopy {

inline bool isArgumentReduction(ReductionKind kind) {
  return kind == ReductionKind::ArgMin || kind == ReductionKind::ArgMax;
}

inline bool isSegmented(ReductionKind kind) {
  return kind == ReductionKind::SegmentedSum ||
         kind == ReductionKind::SegmentedProduct;
}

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
  SmallVector<Value> buildSubscripts(OpBuilder &builder,
                                     ValueRange values) const;

  Location loc;
  /// The inames that tell the results apart, with the group inames last.
  SmallVector<Value> axes;
  size_t groupCount = 0;
  Layout layout;
  SmallVector<AffineExpr> lowerBounds;
  SmallVector<VariableOp> arrays;
  SmallVector<Value> inames;
  /// How many work-items share the last group iname's values, or 0 for one.
  int64_t width = 0;
};

} // namespace mlir::loopy

#endif
