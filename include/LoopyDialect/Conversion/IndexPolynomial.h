// Subscripts as polynomials, to compare them and to bound them.

#ifndef LOOPYDIALECT_CONVERSION_INDEXPOLYNOMIAL_H
#define LOOPYDIALECT_CONVERSION_INDEXPOLYNOMIAL_H

#include "mlir/IR/Builders.h"

#include <map>
#include <vector>

namespace mlir::loopy {

/// The factors of a term, as the sorted numbers of values. The constant term
/// has none.
using IndexMonomial = std::vector<unsigned>;

/// The coefficient of each term. None is zero.
using IndexPolynomial = std::map<IndexMonomial, int64_t>;

/// Expands sums and products of type `index`. Any other value is a factor, and
/// so is an expression too large to expand.
class IndexPolynomials {
public:
  IndexPolynomial expand(Value index) { return expand(index, /*depth=*/0); }

  Value getFactor(unsigned number) const { return factors[number]; }

  /// Whether all factors of `monomial` are defined outside `op`.
  bool isInvariant(const IndexMonomial &monomial, Operation *op) const;

  /// Creates the operations that compute `polynomial`.
  Value create(OpBuilder &builder, Location loc,
               const IndexPolynomial &polynomial) const;

private:
  IndexPolynomial expand(Value index, unsigned depth);
  std::optional<IndexPolynomial> expandOperation(Operation *op, unsigned depth);

  DenseMap<Value, IndexPolynomial> known;
  SmallVector<Value> factors;
};

/// Whether `value` is defined outside `op`.
inline bool isDefinedOutside(Value value, Operation *op) {
  return !op->isAncestor(value.getParentRegion()->getParentOp());
}

} // namespace mlir::loopy

#endif // LOOPYDIALECT_CONVERSION_INDEXPOLYNOMIAL_H
