// Reads, converts and combines numbers that are known from the text.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Language/Types.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

#include <cfloat>
#include <cmath>

namespace mlir::loopy::knl {

static Literal weakFloat(MLIRContext *context, double value) {
  return {{Float64Type::get(context), true}, 0, value};
}

std::optional<Literal> Literal::ofInteger(MLIRContext *context,
                                          __int128 value) {
  if (value < INT64_MIN || value > UINT64_MAX)
    return std::nullopt;
  Type dtype =
      value > INT64_MAX
          ? IntegerType::get(context, 64, IntegerType::Unsigned)
          : IntegerType::get(context, value == int32_t(value) ? 32 : 64);
  return Literal{{dtype, true}, value};
}

std::optional<Literal> Literal::parse(MLIRContext *context, StringRef text) {
  bool isHex = text.consume_front_insensitive("0x");
  if (isHex || llvm::all_of(text, llvm::isDigit)) {
    if (uint64_t value; !text.getAsInteger(isHex ? 16 : 10, value))
      return ofInteger(context, value);
    return std::nullopt;
  }
  bool isImaginary = text.consume_back_insensitive("j");
  bool isSingle = text.consume_back_insensitive("f");
  bool isDouble = !isSingle && text.consume_back_insensitive("d");
  isImaginary = isImaginary || text.consume_back_insensitive("j");
  double value = 0;
  if (text.empty() || !(llvm::isDigit(text.back()) || text.back() == '.') ||
      text.getAsDouble(value))
    return std::nullopt;
  Type dtype = isSingle ? Type(Float32Type::get(context))
                        : Type(Float64Type::get(context));
  Literal literal = weakFloat(context, value).to(dtype);
  literal.type.isWeak = !isSingle && !isDouble;
  if (isImaginary) {
    literal.type.dtype = ComplexType::get(dtype);
    literal.number = {0, literal.number.real()};
  }
  return literal;
}

std::optional<Literal> Literal::named(MLIRContext *context, StringRef name) {
  if (name == "True" || name == "False")
    return Literal{{IntegerType::get(context, 1)}, name == "True"};
  if (auto integer = llvm::StringSwitch<std::optional<int64_t>>(name)
                         .Case("INT_MIN", INT32_MIN)
                         .Case("INT_MAX", INT32_MAX)
                         .Case("LONG_MIN", INT64_MIN)
                         .Case("LONG_MAX", INT64_MAX)
                         .Default(std::nullopt))
    return ofInteger(context, *integer);
  if (auto number = llvm::StringSwitch<std::optional<double>>(name)
                        .Case("M_PI", llvm::numbers::pi)
                        .Case("M_E", llvm::numbers::e)
                        .Cases({"INFINITY", "HUGE_VAL"}, HUGE_VAL)
                        .Case("NAN", double(NAN))
                        .Case("FLT_MAX", double(FLT_MAX))
                        .Case("DBL_MAX", DBL_MAX)
                        .Case("FLT_EPSILON", double(FLT_EPSILON))
                        .Case("DBL_EPSILON", DBL_EPSILON)
                        .Default(std::nullopt))
    return weakFloat(context, *number);
  return std::nullopt;
}

/// The low bits of `value`, read as the integer type `dtype`.
static __int128 wrap(__int128 value, Type dtype) {
  unsigned width = dtype.isIndex() ? 64 : dtype.getIntOrFloatBitWidth();
  uint64_t bits = uint64_t(value) & llvm::maskTrailingOnes<uint64_t>(width);
  if (dtype.isUnsignedInteger() || width == 1)
    return bits;
  return llvm::SignExtend64(bits, width);
}

Literal Literal::fromAttribute(Attribute value, Type dtype) {
  if (auto integer = dyn_cast<IntegerAttr>(value))
    return {{dtype}, wrap(integer.getValue().getZExtValue(), dtype)};
  auto part = [](Attribute real) {
    return cast<FloatAttr>(real).getValueAsDouble();
  };
  if (auto parts = dyn_cast<ArrayAttr>(value))
    return {{dtype}, 0, {part(parts[0]), part(parts[1])}};
  return {{dtype}, 0, part(value)};
}

bool Literal::fits(Type dtype) const { return wrap(integer, dtype) == integer; }

static double roundTo(Type real, double value) {
  if (real.isF64())
    return value;
  APFloat rounded(value);
  bool losesInfo = false;
  rounded.convert(cast<FloatType>(real).getFloatSemantics(),
                  APFloat::rmNearestTiesToEven, &losesInfo);
  return rounded.convertToDouble();
}

Literal Literal::to(Type dtype) const {
  bool isWhole = type.dtype.isIntOrIndex();
  std::complex<double> value = isWhole ? double(integer) : number;
  if (dtype.isInteger(1))
    return {{dtype}, value != 0.0};
  if (dtype.isIntOrIndex()) {
    bool isInRange = std::abs(value.real()) < 0x1p100;
    return {{dtype},
            wrap(isWhole ? integer : __int128(isInRange ? value.real() : 0),
                 dtype)};
  }
  auto complex = dyn_cast<ComplexType>(dtype);
  Type real = complex ? complex.getElementType() : dtype;
  return {
      {dtype},
      0,
      {roundTo(real, value.real()), complex ? roundTo(real, value.imag()) : 0}};
}

Attribute Literal::toAttribute() const {
  Type dtype = signless(type.dtype);
  if (dtype.isIntOrIndex()) {
    unsigned width = dtype.isIndex() ? 64 : dtype.getIntOrFloatBitWidth();
    return IntegerAttr::get(dtype, APInt(64, uint64_t(integer)).trunc(width));
  }
  auto complex = dyn_cast<ComplexType>(dtype);
  if (!complex)
    return FloatAttr::get(dtype, number.real());
  Type real = complex.getElementType();
  return ArrayAttr::get(dtype.getContext(),
                        {FloatAttr::get(real, number.real()),
                         FloatAttr::get(real, number.imag())});
}

Literal Literal::negated() const {
  if (!type.isInteger())
    return {type, 0, type.isComplex() ? -number : -number.real()};
  std::optional<Literal> weak = ofInteger(type.dtype.getContext(), -integer);
  if (type.isWeak && weak)
    return *weak;
  return Literal{type, -integer}.to(toNumeric(type).dtype);
}

static std::optional<__int128> multiply(__int128 a, __int128 b) {
  if (std::abs(double(a) * double(b)) > 0x1p100)
    return std::nullopt;
  return a * b;
}

static std::optional<__int128> raise(__int128 base, __int128 exponent) {
  if (exponent < 0 || exponent > 64)
    return std::nullopt;
  std::optional<__int128> product = 1;
  for (; product && exponent; --exponent)
    product = multiply(*product, base);
  return product;
}

static std::optional<__int128> foldIntegers(Operator op, __int128 a,
                                            __int128 b) {
  switch (op) {
  case Operator::Add:
    return a + b;
  case Operator::Subtract:
    return a - b;
  case Operator::Multiply:
    return multiply(a, b);
  case Operator::FloorDivide:
  case Operator::Modulo: {
    if (!b)
      return std::nullopt;
    __int128 quotient = a / b - (a % b != 0 && (a < 0) != (b < 0));
    return op == Operator::Modulo ? a - quotient * b : quotient;
  }
  case Operator::Power:
    return raise(a, b);
  case Operator::ShiftLeft:
  case Operator::ShiftRight:
    if (b < 0 || b > 64)
      return std::nullopt;
    return op == Operator::ShiftRight ? a >> b : multiply(a, __int128(1) << b);
  case Operator::BitAnd:
    return a & b;
  case Operator::BitOr:
    return a | b;
  case Operator::BitXor:
    return a ^ b;
  default:
    return std::nullopt;
  }
}

template <typename Number>
static std::optional<std::complex<double>> foldNumbers(Operator op, Number a,
                                                       Number b) {
  switch (op) {
  case Operator::Add:
    return a + b;
  case Operator::Subtract:
    return a - b;
  case Operator::Multiply:
    return a * b;
  case Operator::Divide:
    return a / b;
  case Operator::Power:
    return std::pow(a, b);
  default:
    return std::nullopt;
  }
}

std::optional<Literal> fold(Operator op, const Literal &a, const Literal &b) {
  MLIRContext *context = a.type.dtype.getContext();
  bool givesFraction =
      op == Operator::Divide || (op == Operator::Power && b.integer < 0);
  if (a.type.isInteger() && b.type.isInteger() && !givesFraction) {
    std::optional<__int128> value = foldIntegers(op, a.integer, b.integer);
    return value ? Literal::ofInteger(context, *value) : std::nullopt;
  }
  SourceType type = toFloating(promote(a.type, b.type));
  std::complex<double> x = a.to(type.dtype).number, y = b.to(type.dtype).number;
  auto value = type.isComplex() ? foldNumbers(op, x, y)
                                : foldNumbers(op, x.real(), y.real());
  if (!value)
    return std::nullopt;
  return Literal{type, 0, *value};
}

} // namespace mlir::loopy::knl
