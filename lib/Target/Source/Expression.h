// C expressions as text, with the parentheses that they need.

#ifndef LOOPY_TARGET_SOURCE_EXPRESSION_H
#define LOOPY_TARGET_SOURCE_EXPRESSION_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/Twine.h"

#include <cstdint>
#include <optional>
#include <string>

namespace mlir::loopy::source {

/// C's operator classes, loosest first.
enum class Precedence : uint8_t {
  Conditional,
  LogicalOr,
  LogicalAnd,
  BitOr,
  BitXor,
  BitAnd,
  Comparison,
  Shift,
  Additive,
  Multiplicative,
  Unary,
  Primary,
};

/// How the C value of an expression relates to the MLIR value it stands for.
/// Conversions wait until an operation needs them, so most are never written.
enum class Form : uint8_t {
  /// An integer read as signed, or a float. A 16-bit float is held in a
  /// `float`.
  Exact,
  /// A 64-bit integer read as signed, whose C type may be `int`.
  Narrow,
  /// An integer of 8 or 16 bits read as unsigned.
  Unsigned,
  /// An unsigned C value of at least 32 bits whose low bits are the integer.
  Wrapped,
  /// A `float` that is yet to be rounded to a 16-bit float.
  Unrounded,
};

struct Expr {
  std::string text;
  Precedence precedence = Precedence::Primary;
  Form form = Form::Exact;
  /// Whether it is a literal or a variable, and so costs nothing to repeat.
  bool isAtom = false;
  /// The value, if it is an integer literal.
  std::optional<int64_t> integer = std::nullopt;

  /// Returns the same text in another form.
  Expr as(Form newForm) const;

  /// Returns the text for a place that binds as tightly as `required`.
  std::string within(Precedence required) const;
};

Expr makeAtom(const Twine &text, Form form = Form::Exact);
Expr makeUnary(StringRef op, const Expr &operand);
Expr makeCast(StringRef type, const Expr &operand);
Expr makeCall(const Twine &function, ArrayRef<Expr> arguments);
Expr makeConditional(const Expr &condition, const Expr &lhs, const Expr &rhs);

/// Returns `lhs op rhs`. Beyond the parentheses that C needs it has those that
/// compilers ask for: around `&&` in `||`, and in bit operations.
Expr makeBinary(const Expr &lhs, StringRef op, const Expr &rhs);

} // namespace mlir::loopy::source

#endif // LOOPY_TARGET_SOURCE_EXPRESSION_H
