// C expressions as text, with the parentheses that they need.

#include "Expression.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::loopy::source {

static Precedence getPrecedence(StringRef op) {
  return llvm::StringSwitch<Precedence>(op)
      .Cases({"*", "/", "%"}, Precedence::Multiplicative)
      .Cases({"+", "-"}, Precedence::Additive)
      .Cases({"<<", ">>"}, Precedence::Shift)
      .Case("&", Precedence::BitAnd)
      .Case("^", Precedence::BitXor)
      .Case("|", Precedence::BitOr)
      .Case("&&", Precedence::LogicalAnd)
      .Case("||", Precedence::LogicalOr)
      .Default(Precedence::Comparison);
}

/// Returns how tightly an operand of another class must bind to stand bare
/// beside an operator of class `op`.
static Precedence getBareOperandPrecedence(Precedence op) {
  switch (op) {
  case Precedence::Multiplicative:
    return Precedence::Unary;
  case Precedence::Comparison:
    return Precedence::Additive;
  case Precedence::LogicalAnd:
  case Precedence::LogicalOr:
    return Precedence::Comparison;
  default:
    return Precedence::Multiplicative;
  }
}

Expr Expr::as(Form newForm) const {
  Expr result = *this;
  result.form = newForm;
  return result;
}

std::string Expr::within(Precedence required) const {
  return precedence >= required ? text : "(" + text + ")";
}

Expr makeAtom(const Twine &text, Form form) {
  Expr atom{text.str(), Precedence::Primary, form, /*isAtom=*/true};
  if (atom.text.front() == '-')
    atom.precedence = Precedence::Unary;
  return atom;
}

Expr makeUnary(StringRef op, const Expr &operand) {
  bool wouldFuse = StringRef(operand.text).starts_with(op);
  return {op.str() + operand.within(wouldFuse ? Precedence::Primary
                                              : Precedence::Unary),
          Precedence::Unary};
}

Expr makeCast(StringRef type, const Expr &operand) {
  return {"(" + type.str() + ")" + operand.within(Precedence::Unary),
          Precedence::Unary};
}

Expr makeCall(const Twine &function, ArrayRef<Expr> arguments) {
  auto texts = llvm::map_range(
      arguments, [](const Expr &argument) { return StringRef(argument.text); });
  return {(function + "(" + llvm::join(texts, ", ") + ")").str()};
}

Expr makeConditional(const Expr &condition, const Expr &lhs, const Expr &rhs) {
  return {condition.within(Precedence::LogicalOr) + " ? " +
              lhs.within(Precedence::LogicalOr) + " : " + rhs.text,
          Precedence::Conditional};
}

Expr makeBinary(const Expr &lhs, StringRef op, const Expr &rhs) {
  Precedence precedence = getPrecedence(op);
  Precedence bare = getBareOperandPrecedence(precedence);
  bool chains = lhs.precedence == precedence &&
                precedence != Precedence::Comparison &&
                precedence != Precedence::Shift;
  bool isBareNot =
      lhs.text.front() == '!' && precedence > Precedence::LogicalAnd;
  std::string left =
      chains ? lhs.text : lhs.within(isBareNot ? Precedence::Primary : bare);
  return {left + " " + op.str() + " " + rhs.within(bare), precedence};
}

} // namespace mlir::loopy::source
