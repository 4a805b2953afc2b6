// The syntax tree of an expression of the kernel language, and its text.

#ifndef LOOPYDIALECT_LANGUAGE_SYNTAX_H
#define LOOPYDIALECT_LANGUAGE_SYNTAX_H

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/Allocator.h"

#include <map>

namespace mlir::loopy::knl {

/// How deep brackets, operators and blocks may nest.
constexpr unsigned maxNesting = 500;

// clang-format off
enum class Operator : uint8_t {
  None, Or, And, Not, Less, LessEqual, Greater, GreaterEqual, Equal, NotEqual,
  BitOr, BitXor, BitAnd, ShiftLeft, ShiftRight, Add, Subtract, Multiply, Divide,
  FloorDivide, Modulo, Negate, Invert, Power
};

/// Python's levels, from the loosest to the tightest.
enum class Precedence : uint8_t {
  Conditional, Or, And, Not, Comparison, BitOr, BitXor, BitAnd, Shift, Sum,
  Product, Unary, Power, Atom
};
// clang-format on

StringRef spellingOf(Operator op);
Precedence precedenceOf(Operator op);
/// The level just above `level`.
inline Precedence tighter(Precedence level) {
  return Precedence(uint8_t(level) + 1);
}

/// One node. It points into its `Source`, which must outlive it.
struct Expr {
  enum class Kind : uint8_t {
    /// `2`, `2.5f` or `1j`, spelled by `text`.
    Number,
    /// `text`.
    Name,
    /// `text[operands]`, or `text[[operands]]` if `isLinear`.
    Subscript,
    /// `text(operands)`.
    Call,
    /// `prefix` applied to one operand.
    Unary,
    /// Operands of one precedence, each after the first with its `infix`.
    Chain,
    /// A condition, the value where it holds and the value elsewhere.
    Conditional,
    /// `(a, b)` or `[a, b]`.
    Tuple,
    /// `start:stop` as a subscript. It always has both operands.
    Slice,
    /// A missing end of a slice, or `?`.
    Omitted,
    /// `[i, j]: a[i, j]`, as a tuple of names and the element.
    Subarray,
  };

  Kind kind = Kind::Omitted;
  Operator prefix = Operator::None, infix = Operator::None;
  bool isLinear = false;
  /// The length of the `$tag`s that follow `text` in the source.
  uint32_t tagLength = 0;
  /// The name or number. For other kinds it only marks the position.
  StringRef text;
  ArrayRef<Expr> operands;

  bool is(Kind other) const { return kind == other; }
  /// Whether it is a bare `:`.
  bool isWholeAxis() const {
    return is(Kind::Slice) && operands[0].is(Kind::Omitted) &&
           operands[1].is(Kind::Omitted);
  }
  /// The tags of `a$tag` or `a${one, two}`.
  SmallVector<StringRef> getTags() const;
  /// The operands of a tuple; otherwise the node itself.
  ArrayRef<Expr> asList() const {
    return is(Kind::Tuple) ? operands : ArrayRef(*this);
  }
};

/// Text in the kernel language. It owns the trees that are parsed from it.
class Source {
public:
  /// A copy of a pass's option. Everything in it is located at `loc`.
  Source(StringRef text, Location loc);
  /// The contents of a file, which must outlive the source.
  Source(StringRef text, StringAttr fileName);

  /// Parses the whole text as one expression. Null after an error.
  const Expr *parseExpression();

  StringRef getText() const { return text; }
  MLIRContext *getContext() const { return start.getContext(); }
  /// Where `part`, a piece of the text, begins.
  Location locate(StringRef part) const;
  InFlightDiagnostic error(StringRef part) const;
  /// A copy of `nodes` that lives as long as the source.
  ArrayRef<Expr> keep(ArrayRef<Expr> nodes) { return nodes.copy(arena); }
  /// Text that the source lacks, which is located where its part `place` is.
  StringRef invent(const Twine &words, StringRef place);

private:
  llvm::BumpPtrAllocator arena;
  StringRef text;
  Location start;
  StringAttr fileName;
  std::vector<size_t> lineStarts;
  /// The place of each invented text, by its start.
  std::map<const char *, StringRef> invented;
};

} // namespace mlir::loopy::knl

#endif
