// Evaluates and prints the expressions of a signature.

#include "LoopyDialect/Runtime/Expr.h"

#include <algorithm>

namespace mlir::loopy::runtime {
namespace {

using Kind = Expr::Kind;

struct Operation {
  Kind kind;
  std::string_view spelling;
  /// Zero stands for one or more.
  size_t operandCount;
  /// Higher binds tighter. Zero means that it is written as a call.
  int precedence;
};

constexpr Operation operations[] = {
    {Kind::Or, "or", 0, 1},           {Kind::And, "and", 0, 2},
    {Kind::Equal, "=", 2, 3},         {Kind::Less, "<", 2, 3},
    {Kind::LessEqual, "<=", 2, 3},    {Kind::Greater, ">", 2, 3},
    {Kind::GreaterEqual, ">=", 2, 3}, {Kind::Add, "+", 0, 4},
    {Kind::Sub, "-", 2, 4},           {Kind::Mul, "*", 0, 5},
    {Kind::FloorDiv, "//", 2, 5},     {Kind::Mod, "%", 2, 5},
    {Kind::Min, "min", 0, 0},         {Kind::Max, "max", 0, 0},
    {Kind::Select, "if", 3, 0}};

const Operation &getOperation(Kind kind) {
  return *std::find_if(std::begin(operations), std::end(operations),
                       [&](const Operation &op) { return op.kind == kind; });
}

/// `a // b` or `a % b`, rounding towards minus infinity.
std::optional<Integer> divide(Kind kind, Integer a, Integer b) {
  Integer negated = 0;
  if (b == 0 || (b == -1 && __builtin_sub_overflow(0, a, &negated)))
    return std::nullopt;
  Integer quotient = a / b;
  Integer remainder = a % b;
  if (remainder != 0 && (remainder < 0) != (b < 0)) {
    --quotient;
    remainder += b;
  }
  return kind == Kind::Mod ? remainder : quotient;
}

std::optional<Integer> combine(Kind kind, Integer a, Integer b) {
  Integer result = 0;
  auto unless = [&](bool overflow) {
    return overflow ? std::nullopt : std::optional(result);
  };
  switch (kind) {
  case Kind::Add:
    return unless(__builtin_add_overflow(a, b, &result));
  case Kind::Sub:
    return unless(__builtin_sub_overflow(a, b, &result));
  case Kind::Mul:
    return unless(__builtin_mul_overflow(a, b, &result));
  case Kind::FloorDiv:
  case Kind::Mod:
    return divide(kind, a, b);
  case Kind::Min:
    return std::min(a, b);
  case Kind::Max:
    return std::max(a, b);
  case Kind::Equal:
    return a == b;
  case Kind::Less:
    return a < b;
  case Kind::LessEqual:
    return a <= b;
  case Kind::Greater:
    return a > b;
  case Kind::GreaterEqual:
    return a >= b;
  case Kind::And:
    return a != 0 && b != 0;
  case Kind::Or:
    return a != 0 || b != 0;
  default:
    return std::nullopt;
  }
}

void collectArguments(const Expr &expr, std::vector<size_t> &positions) {
  if (expr.kind == Kind::Argument)
    positions.push_back(static_cast<size_t>(expr.value));
  for (const Expr &operand : expr.operands)
    collectArguments(operand, positions);
}

/// Prints `expr` in parentheses if it binds less tightly than `context`.
std::string printIn(const Expr &expr, const std::vector<std::string> &names,
                    int context) {
  if (expr.kind == Kind::Constant)
    return std::to_string(expr.value);
  if (expr.kind == Kind::Argument)
    return names[static_cast<size_t>(expr.value)];
  const Operation &op = getOperation(expr.kind);
  std::string spelling(op.spelling);
  std::string text = printIn(expr.operands.front(), names, op.precedence);
  for (size_t i = 1; i < expr.operands.size(); ++i) {
    text += op.precedence ? " " + spelling + " " : ", ";
    text += printIn(expr.operands[i], names, op.precedence + 1);
  }
  if (!op.precedence)
    return spelling + "(" + text + ")";
  return op.precedence < context ? "(" + text + ")" : text;
}

} // namespace

std::string toString(Integer value) {
  std::string digits;
  for (Integer rest = value; rest != 0 || digits.empty(); rest /= 10)
    digits += static_cast<char>('0' + std::abs(static_cast<int>(rest % 10)));
  if (value < 0)
    digits += '-';
  return {digits.rbegin(), digits.rend()};
}

std::optional<Integer> Expr::evaluate(const Values &values) const {
  if (kind == Kind::Constant)
    return value;
  if (kind == Kind::Argument)
    return values[static_cast<size_t>(value)];
  std::optional<Integer> result = operands.front().evaluate(values);
  if (kind == Kind::Select && result)
    return operands[*result != 0 ? 1 : 2].evaluate(values);
  for (size_t i = 1; result && i < operands.size(); ++i) {
    std::optional<Integer> next = operands[i].evaluate(values);
    result = next ? combine(kind, *result, *next) : std::nullopt;
  }
  return result;
}

std::vector<size_t> Expr::getArguments() const {
  std::vector<size_t> positions;
  collectArguments(*this, positions);
  std::sort(positions.begin(), positions.end());
  positions.erase(std::unique(positions.begin(), positions.end()),
                  positions.end());
  return positions;
}

std::string Expr::print(const std::vector<std::string> &names) const {
  return printIn(*this, names, 0);
}

std::string_view getSpelling(Expr::Kind kind) {
  return getOperation(kind).spelling;
}

std::optional<Expr::Kind> findOperation(std::string_view spelling,
                                        size_t operandCount) {
  for (const Operation &op : operations)
    if (op.spelling == spelling && operandCount > 0 &&
        (op.operandCount == 0 || op.operandCount == operandCount))
      return op.kind;
  return std::nullopt;
}

} // namespace mlir::loopy::runtime
