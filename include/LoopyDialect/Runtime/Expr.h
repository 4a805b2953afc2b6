// Integer expressions over a kernel's scalar arguments: its extents, strides,
// assumptions and counts, in a form that can be evaluated without isl.

#ifndef LOOPYDIALECT_RUNTIME_EXPR_H
#define LOOPYDIALECT_RUNTIME_EXPR_H

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mlir::loopy::runtime {

/// Wide enough for every integer argument, and for counts such as `n * n * n`.
__extension__ using Integer = __int128;

std::string toString(Integer value);

/// The value of each argument, by position. Only integer scalars have one.
using Values = std::vector<std::optional<Integer>>;

struct Expr {
  /// Add, Mul, Min, Max, And and Or take one or more operands, Select three,
  /// and the other operations two. A truth value is 0 or 1.
  enum class Kind : uint8_t {
    Constant,
    Argument,
    Add,
    Sub,
    Mul,
    FloorDiv,
    Mod,
    Min,
    Max,
    Equal,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    And,
    Or,
    Select
  };

  Kind kind = Kind::Constant;
  /// The constant, or the position of the argument in the signature.
  int64_t value = 0;
  std::vector<Expr> operands;

  static Expr constant(int64_t value) { return {Kind::Constant, value, {}}; }
  static Expr argument(size_t position) {
    return {Kind::Argument, static_cast<int64_t>(position), {}};
  }
  static Expr apply(Kind kind, std::vector<Expr> operands) {
    return {kind, 0, std::move(operands)};
  }

  /// Gives nothing on overflow, division by zero or an argument without value.
  std::optional<Integer> evaluate(const Values &values) const;

  /// The positions of the arguments that it mentions, in ascending order.
  std::vector<size_t> getArguments() const;

  /// Infix text for messages, given the name of each argument.
  std::string print(const std::vector<std::string> &names) const;
};

/// How an operation is written in a description and in messages.
std::string_view getSpelling(Expr::Kind kind);

/// The operation with that spelling, if it can take that many operands.
std::optional<Expr::Kind> findOperation(std::string_view spelling,
                                        size_t operandCount);

} // namespace mlir::loopy::runtime

#endif
