// How the element that an access touches moves along the hardware axes.

#ifndef LOOPYDIALECT_LIB_ANALYSIS_STATISTICS_ACCESSSTRIDES_H
#define LOOPYDIALECT_LIB_ANALYSIS_STATISTICS_ACCESSSTRIDES_H

#include "Executions.h"

namespace mlir::loopy {

class AccessStrides {
public:
  explicit AccessStrides(PointCounter &points) : points(points) {}

  /// The strides along the axes of one kind, `Local` or `Group`.
  Strides get(const Access &access, TagKind kind);

private:
  using Axes = llvm::SmallDenseSet<Attribute, 4>;

  const Axes &getAxes(Value root);
  Formula toPolynomial(Value value, unsigned depth = 0);
  std::optional<Formula> getSlope(const Access &access, Value index,
                                  Value iname);
  std::optional<Formula> getConstantSlope(const Access &access, Value index,
                                          Value iname);

  PointCounter &points;
  /// The tags of the axes along which a value, or a variable's contents,
  /// varies.
  DenseMap<Value, Axes> axes;
  DenseMap<Value, Formula> polynomials;
  /// What each variable of those polynomials stands for.
  std::map<Atom, Value> leaves;
};

/// How many times longer than necessary 32 banks of 4 bytes take to serve the
/// first sub-group of a work group. It is 1 if that is not known.
unsigned countBankConflictWays(const Strides &strides,
                               const Executions::Extents &groupShape,
                               unsigned elementBytes, unsigned subgroupSize);

} // namespace mlir::loopy

#endif
