// An expression that takes an old value to a new one by one associative
// operation, such as `float32(float64(t) + a - b)`.

#ifndef LOOPY_LIB_TRANSFORMS_REDUCTIONS_UPDATECHAIN_H
#define LOOPY_LIB_TRANSFORMS_REDUCTIONS_UPDATECHAIN_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

class UpdateChain {
public:
  /// The chain from `former`, which nothing else uses, to `result`.
  static std::optional<UpdateChain> find(Value former, Value result);

  /// Whether both combine values in the same way.
  bool matches(const UpdateChain &other) const {
    return kind == other.kind && isUnsigned == other.isUnsigned &&
           (kind != ReductionKind::Commutative ||
            steps[0]->getName() == other.steps[0]->getName());
  }

  /// Converts a value like the old one to the type that is computed in.
  Value enter(OpBuilder &builder, Value value) const;
  /// Converts the other way.
  Value leave(OpBuilder &builder, Value value) const;
  /// What the old value is combined with: `a - b`.
  Value buildTerm(OpBuilder &builder) const;
  Value buildNeutral(OpBuilder &builder, Type type) const;
  Value combine(OpBuilder &builder, Value earlier, Value later) const;
  Value buildScan(OpBuilder &builder, ValueRange inames, Value term,
                  bool isExclusive = false) const;
  /// States that the first old value is a number. A minimum or a maximum then
  /// need not keep the NaN that nothing but NaNs give.
  void startsAtNumber();

private:
  /// `Commutative` for the extrema of floats.
  ReductionKind kind = ReductionKind::Sum;
  bool isUnsigned = false;
  SmallVector<Operation *, 2> entry, steps, exit;
  Value start;
};

/// The loads in the body of the instruction of `store` that read its variable.
SmallVector<LoadOp> findOwnLoads(StoreOp store);
bool haveSameElement(LoadOp load, StoreOp store);

} // namespace mlir::loopy

#endif
