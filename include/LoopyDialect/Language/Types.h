// The kernel language's type rules, and its literals.

#ifndef LOOPYDIALECT_LANGUAGE_TYPES_H
#define LOOPYDIALECT_LANGUAGE_TYPES_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "LoopyDialect/Language/Syntax.h"

#include <complex>

namespace mlir::loopy::knl {

/// The type of an expression. A weak one comes from literals alone, and takes
/// the width of what it is combined with.
struct SourceType {
  Type dtype;
  bool isWeak = false;

  bool operator==(const SourceType &other) const {
    return dtype == other.dtype && isWeak == other.isWeak;
  }
  bool isBool() const { return dtype.isInteger(1); }
  /// True for `bool` too.
  bool isInteger() const { return isa<IntegerType>(dtype); }
  bool isComplex() const { return isa<ComplexType>(dtype); }
};

/// The type that holds both: NumPy's, except that `int32` with `float32` is
/// `float32`.
SourceType promote(SourceType a, SourceType b);
/// `int32` for `bool`, and otherwise `type`.
SourceType toNumeric(SourceType type);
/// The type in which a math function computes on `type`.
SourceType toFloating(SourceType type);
/// The type in which `op` computes, given the promotion of its operands.
SourceType operandType(Operator op, SourceType common);

/// The dtypes that inames have as values: `int32`, or `int64` if the domain has
/// a 64-bit parameter or constant.
class InameTypes {
public:
  Type lookup(Value iname);

private:
  DenseMap<Value, Type> known;
};

/// A number that is known when the text is read.
struct Literal {
  SourceType type;
  /// The value of an integer or a `bool`.
  __int128 integer = 0;
  /// The value of any other type.
  std::complex<double> number;

  /// Reads `2`, `0x10`, `2.5`, `2.5f`, `2.5d` or `1j`.
  static std::optional<Literal> parse(MLIRContext *context, StringRef text);
  /// The value of `True`, `M_PI`, `INFINITY` and the like.
  static std::optional<Literal> named(MLIRContext *context, StringRef name);
  /// The value of a constant op's attribute, read as `dtype`.
  static Literal fromAttribute(Attribute value, Type dtype);
  /// A weak integer, unless it needs more than 64 bits.
  static std::optional<Literal> ofInteger(MLIRContext *context, __int128 value);

  /// Whether the value is in the range of the integer type `dtype`.
  bool fits(Type dtype) const;
  /// Converts as a store does.
  Literal to(Type dtype) const;
  /// The attribute of its constant op.
  Attribute toAttribute() const;
  Literal negated() const;
};

/// Computes arithmetic on two weak literals. The result is empty where it is
/// undefined or too large.
std::optional<Literal> fold(Operator op, const Literal &a, const Literal &b);

} // namespace mlir::loopy::knl

#endif
