// Translates scalar `arith` and `math` operations and library calls.

#ifndef LOOPY_TARGET_SOURCE_ARITHMETIC_H
#define LOOPY_TARGET_SOURCE_ARITHMETIC_H

#include "Language.h"

#include "mlir/IR/Operation.h"

namespace mlir::loopy::source {

/// Returns the expression for one lane of the elementwise `op`, or nothing if
/// it has none. Each operand appears in it once.
std::optional<Expr> translateElementwise(Language &language, Operation *op,
                                         ArrayRef<Expr> operands);

/// Returns `left symbol right` for signed integers of `type` that do not
/// overflow.
Expr translateSigned(Language &language, Type type, const Expr &left,
                     StringRef symbol, const Expr &right);

/// Returns `condition ? lhs : rhs` for values of `type`.
Expr translateSelect(Language &language, Type type, const Expr &condition,
                     const Expr &lhs, const Expr &rhs);

} // namespace mlir::loopy::source

#endif // LOOPY_TARGET_SOURCE_ARITHMETIC_H
