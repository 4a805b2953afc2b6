// Subscripts as polynomials, to compare them and to bound them.

#ifndef LOOPY_TARGET_SOURCE_INDEXPOLYNOMIAL_H
#define LOOPY_TARGET_SOURCE_INDEXPOLYNOMIAL_H

#include "mlir/IR/Builders.h"

#include <map>
#include <vector>

namespace mlir::loopy::source {

/// The factors of a term, as the sorted numbers of values. The constant term
/// has none.
using Monomial = std::vector<unsigned>;

/// The coefficient of each term. None is zero.
using Polynomial = std::map<Monomial, int64_t>;

/// Expands sums and products of type `index`. Any other value is a factor, and
/// so is an expression too large to expand.
class IndexPolynomials {
public:
  Polynomial expand(Value index) { return expand(index, /*depth=*/0); }

  Value getFactor(unsigned number) const { return factors[number]; }

  /// Whether all factors of `monomial` are defined outside `op`.
  bool isInvariant(const Monomial &monomial, Operation *op) const;

  /// Creates the operations that compute `polynomial`.
  Value create(OpBuilder &builder, Location loc,
               const Polynomial &polynomial) const;

private:
  Polynomial expand(Value index, unsigned depth);
  std::optional<Polynomial> expandOperation(Operation *op, unsigned depth);

  DenseMap<Value, Polynomial> known;
  SmallVector<Value> factors;
};

/// Whether `value` is defined outside `op`.
inline bool isDefinedOutside(Value value, Operation *op) {
  return !op->isAncestor(value.getParentRegion()->getParentOp());
}

} // namespace mlir::loopy::source

#endif // LOOPY_TARGET_SOURCE_INDEXPOLYNOMIAL_H
