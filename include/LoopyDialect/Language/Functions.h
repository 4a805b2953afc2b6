// The functions and reductions that the kernel language has built in.

#ifndef LOOPYDIALECT_LANGUAGE_FUNCTIONS_H
#define LOOPYDIALECT_LANGUAGE_FUNCTIONS_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "LoopyDialect/Language/Syntax.h"

namespace mlir::loopy::knl {

/// The attribute that keeps the name of a function whose op has a more usual
/// spelling: `fmin`, `fmax`, `fabs` and `pow`.
constexpr StringLiteral functionNameAttribute = "loopy.function";

struct Function {
  enum class Kind : uint8_t {
    /// Computes in the floating type of its arguments, and gives that.
    Floating,
    /// The same, but gives an `int32` that is 0 or 1.
    Test,
    /// The same, but gives an `int32`.
    Exponent,
    /// The same, but gives an `int64`.
    Rounding,
    /// Takes a float and an `int32`.
    Scaling,
    /// Takes two floats and gives a complex number.
    Complex,
    /// Compares two floats by the predicate that `realOp` names.
    Relation,
    /// Tests the sign of a float.
    SignBit,
    /// Computes in the promotion of its arguments, integer or not.
    Numeric,
    /// The same, but gives a real number for a complex one.
    Part,
    /// Works on the bits of the promotion of its integer arguments.
    Bits,
  };

  StringLiteral name;
  Kind kind;
  unsigned arity;
  /// The op for each kind of argument. Empty if it takes none such,
  /// `loopy.math` for a library call, and `=` or `0` for the argument or zero.
  StringLiteral realOp, complexOp = "", signedOp = "", unsignedOp = "";
  /// Whether the op carries `functionNameAttribute`.
  bool isAlias = false;
};

ArrayRef<Function> allFunctions();
const Function *findFunction(StringRef name);
/// Whether a call of `name` means something without a declaration.
bool isBuiltIn(MLIRContext *context, StringRef name);

/// The parts of `sum(i, x)`, `reduce(sum, [i, j], x)`, `simul_reduce(...)`,
/// `scan(...)`, `exclusive_scan(...)`, `group_reduce(sum, [0], x)` or
/// `group_scan(...)`.
struct Reduction {
  ReductionKind kind;
  /// The name of the kind, which for a user-defined one is that of a combiner.
  const Expr *name;
  /// The inames, or the axes of a group reduction.
  const Expr *over;
  ArrayRef<Expr> operands;
  bool isSimultaneous = false, isAcrossGroup = false;
  bool isScan = false, isExclusive = false;
  /// Whether the kind is written `least_index(argmin)` or likewise.
  bool keepsLeastIndex = false;

  /// The parts of `call`, if it has such a form.
  static std::optional<Reduction> match(const Expr &call);
};

/// Whether `call` is `min(...)` or `max(...)`, which need be no reductions.
inline bool isExtremum(const Expr &call) {
  return call.text == "min" || call.text == "max";
}

} // namespace mlir::loopy::knl

#endif
