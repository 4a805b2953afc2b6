// Finds the residues of linear subscripts.

#include "Residues.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <numeric>

namespace mlir::loopy {

/// Nothing unless `value` is a small linear sum of inames and scalar arguments.
/// One of data could wrap around.
static std::optional<Residue> findResidue(Value value, unsigned &opsLeft) {
  Operation *op = value.getDefiningOp();
  if (!op || !opsLeft || !value.getType().isIndex())
    return std::nullopt;
  --opsLeft;
  if (isa<InameOp>(op))
    return Residue();
  if (std::optional<int64_t> literal = getConstantIntValue(value))
    return Residue{0, *literal};
  if (isa<arith::IndexCastOp>(op)) {
    auto load = op->getOperand(0).getDefiningOp<LoadOp>();
    return load && load.getVariableOp().isScalarArgument()
               ? std::optional(Residue())
               : std::nullopt;
  }
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return std::nullopt;
  std::optional<Residue> a = findResidue(op->getOperand(0), opsLeft);
  std::optional<Residue> b = findResidue(op->getOperand(1), opsLeft);
  auto isSmall = [](std::optional<Residue> residue) {
    return residue && llvm::isInt<31>(residue->modulus) &&
           llvm::isInt<31>(residue->value);
  };
  if (!isSmall(a) || !isSmall(b))
    return std::nullopt;
  if (!isa<arith::MulIOp>(op))
    return Residue{std::gcd(a->modulus, b->modulus),
                   a->value + (isa<arith::AddIOp>(op) ? b->value : -b->value)};
  if (a->modulus && b->modulus)
    return std::nullopt;
  return Residue{std::abs(a->modulus * b->value + b->modulus * a->value),
                 a->value * b->value};
}

Residue residueOf(Value index) {
  if (std::optional<int64_t> literal = getConstantIntValue(index))
    return {0, *literal};
  unsigned opsLeft = 64;
  Residue residue = findResidue(index, opsLeft).value_or(Residue());
  return {residue.modulus, residue.reduce(residue.modulus)};
}

} // namespace mlir::loopy
