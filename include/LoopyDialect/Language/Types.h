// The kernel language's type rules, and its literals.

#ifndef LOOPYDIALECT_LANGUAGE_TYPES_H
#define LOOPYDIALECT_LANGUAGE_TYPES_H

#include "LoopyDialect/Analysis/KernelSets.h"
#include "LoopyDialect/Language/Syntax.h"

#include <complex>

namespace mlir::loopy::knl {

/// What an integer is computed from.
enum class Origin : uint8_t {
  /// An element, a declared temporary or a cast.
  Data,
  /// Nothing but literals, conditions and scalar arguments.
  Known,
  /// An iname, a size, or a choice among those and what is known.
  Size,
  /// Arithmetic on a size, and any arithmetic on the result of that.
  Exact
};

/// The type of an expression. A weak one comes from literals alone, and takes
/// the width of what it is combined with.
struct SourceType {
  Type dtype;
  bool isWeak = false;
  Origin origin = Origin::Data;

  bool operator==(const SourceType &other) const {
    return dtype == other.dtype && isWeak == other.isWeak &&
           origin == other.origin;
  }
  /// Whether the value may leave the range of `dtype`, which then only says
  /// how it promotes.
  bool isExact() const {
    return origin == Origin::Exact && !dtype.isInteger(64);
  }
  bool comesFromSize() const { return origin >= Origin::Size; }
  /// The type that operations compute in: `index` for those on sizes.
  Type computingType() const {
    return comesFromSize() && !dtype.isInteger(64)
               ? IndexType::get(dtype.getContext())
               : dtype;
  }
  /// Whether it is a number of 8 or 16 bits.
  bool isNarrow() const {
    return dtype.isIntOrFloat() && !isBool() &&
           dtype.getIntOrFloatBitWidth() < 32;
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
/// The origin of what `op` gives when it computes in `type`.
Origin resultOrigin(Operator op, SourceType type, SourceType right);
/// Whether a real function of `arguments` is weak, as `sqrt(n)` is.
bool givesWeakReal(ArrayRef<SourceType> arguments);
/// The type of a load. An `int32` or `int64` scalar argument is a size, and so
/// is a narrower one that a domain, an assumption or a layout names.
SourceType typeOfLoad(VariableOp variable);

/// Whether `function` stays an `int32` on `points`, whatever the parameters'
/// types and the assumptions allow.
bool fitsInt32(KernelSets &sets, const isl::PwAff &function, isl::Set points);

/// The types that inames have as values: `int32`, or `int64` if the domain has
/// a 64-bit parameter or constant. One that may not fit is exact.
class InameTypes {
public:
  SourceType lookup(Value iname);
  /// States that a temporary has 64 bits only to stay exact.
  void ignoreWidthOf(Value variable) { ignored.insert(variable); }

private:
  bool needsWideInames(DomainOp domain) const;

  std::optional<KernelSets> sets;
  DenseMap<Value, SourceType> known;
  DenseSet<Value> ignored;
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
