// Subscripts as polynomials, to compare them and to bound them.

#include "LoopyDialect/Conversion/IndexPolynomial.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::loopy {

constexpr unsigned deepestExpression = 32;
constexpr size_t mostTerms = 32;
constexpr size_t highestDegree = 8;

/// Adds `lhs * rhs` to `sum`. Fails if that would outgrow a limit.
static LogicalResult addProduct(IndexPolynomial &sum,
                                const IndexPolynomial &lhs,
                                const IndexPolynomial &rhs) {
  for (const auto &[left, leftCoefficient] : lhs) {
    for (const auto &[right, rightCoefficient] : rhs) {
      IndexMonomial monomial;
      std::merge(left.begin(), left.end(), right.begin(), right.end(),
                 std::back_inserter(monomial));
      int64_t product = 0;
      int64_t &coefficient = sum[monomial];
      if (llvm::MulOverflow(leftCoefficient, rightCoefficient, product) ||
          llvm::AddOverflow(coefficient, product, coefficient) ||
          monomial.size() > highestDegree)
        return failure();
      if (coefficient == 0)
        sum.erase(monomial);
    }
  }
  return success(sum.size() <= mostTerms);
}

std::optional<IndexPolynomial>
IndexPolynomials::expandOperation(Operation *op, unsigned depth) {
  if (std::optional<int64_t> constant = getConstantIntValue(op->getResult(0)))
    return *constant == 0 ? IndexPolynomial()
                          : IndexPolynomial{{IndexMonomial(), *constant}};
  if (depth == deepestExpression || !op->getResult(0).getType().isIndex())
    return std::nullopt;
  if (isa<arith::IndexCastOp>(op))
    return expand(op->getOperand(0), depth + 1);
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return std::nullopt;
  IndexPolynomial lhs = expand(op->getOperand(0), depth + 1);
  IndexPolynomial rhs = expand(op->getOperand(1), depth + 1);
  IndexPolynomial result;
  if (!isa<arith::MulIOp>(op))
    result = std::exchange(
        lhs, {{IndexMonomial(), isa<arith::AddIOp>(op) ? 1 : -1}});
  if (failed(addProduct(result, lhs, rhs)))
    return std::nullopt;
  return result;
}

IndexPolynomial IndexPolynomials::expand(Value index, unsigned depth) {
  if (auto entry = known.find(index); entry != known.end())
    return entry->second;
  Operation *op = index.getDefiningOp();
  std::optional<IndexPolynomial> result = op && op->getNumResults() == 1
                                              ? expandOperation(op, depth)
                                              : std::nullopt;
  if (!result) {
    result = IndexPolynomial{
        {IndexMonomial{static_cast<unsigned>(factors.size())}, 1}};
    factors.push_back(index);
  }
  return known[index] = *result;
}

bool IndexPolynomials::isInvariant(const IndexMonomial &monomial,
                                   Operation *op) const {
  return llvm::all_of(monomial, [&](unsigned number) {
    return isDefinedOutside(factors[number], op);
  });
}

Value IndexPolynomials::create(OpBuilder &builder, Location loc,
                               const IndexPolynomial &polynomial) const {
  Value sum = arith::ConstantIndexOp::create(builder, loc, 0);
  for (const auto &[monomial, coefficient] : llvm::reverse(polynomial)) {
    Value term = arith::ConstantIndexOp::create(builder, loc, coefficient);
    for (unsigned number : monomial) {
      Value factor = factors[number];
      if (!factor.getType().isIndex())
        factor =
            arith::IndexCastOp::create(builder, loc, term.getType(), factor);
      term = builder.createOrFold<arith::MulIOp>(loc, term, factor);
    }
    sum = builder.createOrFold<arith::AddIOp>(loc, sum, term);
  }
  return sum;
}

} // namespace mlir::loopy
