// The forms that --convert-to-scan knows.

#ifndef LOOPY_LIB_TRANSFORMS_REDUCTIONS_SCANFORMS_H
#define LOOPY_LIB_TRANSFORMS_REDUCTIONS_SCANFORMS_H

#include "LoopyDialect/Analysis/Validator.h"
#include "Realization.h"

namespace mlir::loopy {

/// One try at one instruction, whose rules are expanded. A form that is not
/// there fails in silence. One that nearly is says why with `miss`.
struct ScanAttempt {
  LogicalResult miss(Location loc, const Twine &why) const {
    if (!reason)
      reason.emplace(loc, why.str());
    return failure();
  }
  /// The access of `op` in `execution`.
  static const Access &accessOf(Execution &execution, Operation *op);
  /// The sequential loops outside `iname`.
  SmallVector<Value> findOuterLoops(Execution &execution) const;

  InstructionOp instruction;
  Value iname;
  Changes &changes;
  std::optional<std::pair<Location, std::string>> &reason;
};

/// `y[i] = sum(j, x[j])` with `j <= i`.
LogicalResult convertTriangle(ScanAttempt &attempt);
/// `y[i] = y[i - 1] + x[i]`.
LogicalResult convertRecurrence(ScanAttempt &attempt);
/// `t = t + x[i]`, which others in the loop read.
LogicalResult convertRunningTotal(ScanAttempt &attempt);

} // namespace mlir::loopy

#endif
