// How one of the C dialects spells types, literals, conversions and functions.

#include "Language.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

#include <array>
#include <charconv>

namespace mlir::loopy::source {

constexpr StringLiteral mathFunctions[] = {
    "acos",    "acosh",     "asin",     "asinh",    "atan",      "atan2",
    "atanh",   "cbrt",      "ceil",     "copysign", "cos",       "cosh",
    "erf",     "erfc",      "exp",      "exp2",     "expm1",     "fabs",
    "fdim",    "floor",     "fma",      "fmax",     "fmin",      "fmod",
    "hypot",   "ilogb",     "isfinite", "isinf",    "isnan",     "ldexp",
    "lgamma",  "llrint",    "llround",  "log",      "log10",     "log1p",
    "log2",    "logb",      "lrint",    "lround",   "nearbyint", "nextafter",
    "pow",     "remainder", "rint",     "round",    "rsqrt",     "scalbn",
    "signbit", "sin",       "sinh",     "sqrt",     "tan",       "tanh",
    "tgamma",  "trunc"};

bool isSupportedScalar(Type type) {
  if (type.isSignlessInteger())
    return llvm::is_contained({1U, 8U, 16U, 32U, 64U}, getWidth(type));
  return type.isIndex() || isHalf(type) || type.isF32() || type.isF64();
}

unsigned getWidth(Type type) {
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

StringRef getMathFunctionStem(StringRef name) {
  auto isKnown = [](StringRef stem) {
    return llvm::binary_search(mathFunctions, stem);
  };
  return isKnown(name) || (name.consume_back("f") && isKnown(name))
             ? name
             : StringRef();
}

StringRef getBesselFunctionStem(StringRef name) {
  name.consume_back("f");
  return llvm::is_contained({"j0", "j1", "y0", "y1"}, name) ? name
                                                            : StringRef();
}

StringRef Language::getIntegerType(unsigned width, bool isUnsigned) const {
  static constexpr StringLiteral names[][4] = {
      {"int8_t", "int16_t", "int32_t", "int64_t"},
      {"uint8_t", "uint16_t", "uint32_t", "uint64_t"},
      {"char", "short", "int", "long"},
      {"uchar", "ushort", "uint", "ulong"}};
  return names[2 * is(SourceLanguage::OpenCL) + isUnsigned]
              [llvm::Log2_32(std::max(width, 8U)) - 3];
}

StringRef Language::getValueType(Type type) {
  if (type.isF64()) {
    requireExtension("cl_khr_fp64");
    return "double";
  }
  if (isa<FloatType>(type))
    return "float";
  if (type.isInteger(1))
    return "bool";
  return getIntegerType(getWidth(type), type.isUnsignedInteger());
}

StringRef Language::getStorageType(Type type, bool isUnsigned) {
  if (isUnsigned || isHalf(type) || type.isInteger(1))
    return getIntegerType(getWidth(type), /*isUnsigned=*/true);
  return getValueType(type);
}

StringRef Language::getQualifier(Space space) const {
  if (!is(SourceLanguage::OpenCL) || space == Space::Private)
    return "";
  return space == Space::Local ? "__local " : "__global ";
}

Expr Language::getIntegerLiteral(const APInt &value) const {
  if (value.getBitWidth() == 1)
    return makeAtom(value.isOne() ? "true" : "false");
  int64_t number = value.getSExtValue();
  // C has no negative literals, and the negation of the least integer of a type
  // would need a wider one.
  Expr literal = number == INT32_MIN || number == INT64_MIN
                     ? makeAtom("(" + Twine(number + 1) + " - 1)")
                     : makeAtom(Twine(number));
  if (value.getBitWidth() == 64 && llvm::isInt<32>(number))
    literal.form = Form::Narrow;
  literal.integer = number;
  return literal;
}

Expr Language::getUnsignedLiteral(uint64_t value, unsigned width) const {
  StringRef suffix = width < 64                   ? "u"
                     : is(SourceLanguage::OpenCL) ? "ul"
                                                  : "ull";
  value &= llvm::maskTrailingOnes<uint64_t>(width);
  return makeAtom(Twine(value) + suffix, Form::Wrapped);
}

Expr Language::getFloatLiteral(const APFloat &value, Type type) {
  StringRef typeName = getValueType(type);
  if (!value.isFinite()) {
    Expr special = makeAtom(Twine(value.isNegative() ? "-" : "") +
                            (value.isNaN() ? "NAN" : "INFINITY"));
    return type.isF64() ? makeCast(typeName, special) : special;
  }
  // This gives the fewest digits that read back as the same number.
  std::array<char, 32> buffer;
  char *begin = buffer.data(), *limit = begin + buffer.size();
  char *end = type.isF64()
                  ? std::to_chars(begin, limit, value.convertToDouble()).ptr
                  : std::to_chars(begin, limit, value.convertToFloat()).ptr;
  StringRef digits(begin, end - begin);
  bool looksIntegral = digits.find_first_of(".e") == StringRef::npos;
  return makeAtom(digits + (looksIntegral ? ".0" : "") +
                  (type.isF64() ? "" : "f"));
}

Expr Language::getLiteral(TypedAttr value) {
  if (auto integer = dyn_cast<IntegerAttr>(value))
    return getIntegerLiteral(integer.getValue());
  return getFloatLiteral(cast<FloatAttr>(value).getValue(), value.getType());
}

std::string Language::getStoredLiteral(TypedAttr value, bool isUnsigned) {
  if (isHalf(value.getType())) {
    APInt bits = cast<FloatAttr>(value).getValue().bitcastToAPInt();
    return "0x" + llvm::utohexstr(bits.getZExtValue(), /*LowerCase=*/true, 4);
  }
  Expr literal = getLiteral(value);
  return (isUnsigned ? toUnsigned(literal, value.getType()) : literal).text;
}

Expr Language::toSigned(const Expr &value, Type type) {
  switch (value.form) {
  case Form::Unrounded:
    return callHelper("round", type, value);
  case Form::Unsigned:
  case Form::Wrapped:
    return makeCast(getValueType(type), value);
  default:
    return value;
  }
}

Expr Language::toExact(const Expr &value, Type type) {
  return value.form == Form::Narrow ? makeCast(getValueType(type), value)
                                    : toSigned(value, type);
}

Expr Language::toUnsigned(const Expr &value, Type type) {
  unsigned width = getWidth(type);
  if (width >= 32)
    return toWrapped(value, type);
  if (width == 1 || value.form == Form::Unsigned)
    return value;
  if (value.integer)
    return makeAtom(Twine(*value.integer & ((1 << width) - 1)), Form::Unsigned);
  return makeCast(getIntegerType(width, /*isUnsigned=*/true), value)
      .as(Form::Unsigned);
}

Expr Language::toWrapped(const Expr &value, Type type) {
  unsigned width = std::max(getWidth(type), 32U);
  if (value.form == Form::Wrapped)
    return value;
  if (value.integer)
    return getUnsignedLiteral(*value.integer, width);
  return makeCast(getIntegerType(width, /*isUnsigned=*/true), value)
      .as(Form::Wrapped);
}

Expr Language::toVariable(const Expr &value, Type type) {
  return isHalf(type) ? toSigned(value, type) : value;
}

Expr Language::toStorage(const Expr &value, Type type) {
  return isHalf(type) ? callHelper("pack", type, value) : value;
}

Expr Language::fromStorage(const Expr &place, Type type, bool isUnsigned) {
  if (isHalf(type))
    return callHelper("unpack", type, place);
  if (!isUnsigned)
    return place;
  return place.as(getWidth(type) < 32 ? Form::Unsigned : Form::Wrapped);
}

Expr Language::callMath(StringRef stem, Type type, ArrayRef<Expr> arguments) {
  bool isGeneric = stem.starts_with("is") || stem == "signbit";
  if (!is(SourceLanguage::OpenCL))
    return makeCall(stem + (type.isF64() || isGeneric ? "" : "f"), arguments);
  if (!getBesselFunctionStem(stem).empty()) {
    Expr wide = callHelper("bessel", Float64Type::get(type.getContext()),
                           {makeAtom(stem[0] == 'y' ? "true" : "false"),
                            makeAtom(stem.take_back()), arguments[0]});
    return type.isF64() ? wide : makeCast("float", wide);
  }
  if (stem.ends_with("lrint") || stem.ends_with("lround"))
    return makeCast("long", makeCall(stem.ltrim('l'), arguments));
  return makeCall(llvm::StringSwitch<StringRef>(stem)
                      .Case("nearbyint", "rint")
                      .Case("scalbn", "ldexp")
                      .Default(stem),
                  arguments);
}

/// CUDA has no pragma, but a function for each product.
void Language::printRoundingPragma(raw_ostream &os) const {
  if (!isRounding || is(SourceLanguage::CUDA))
    return;
  os << "// A product is rounded before it is added.\n";
  if (is(SourceLanguage::OpenCL))
    os << "#pragma OPENCL FP_CONTRACT OFF\n\n";
  else if (is(SourceLanguage::HIP))
    os << "#pragma clang fp contract(off)\n\n";
  else
    os << "#if defined(__GNUC__) && !defined(__clang__)\n"
          "#pragma GCC optimize(\"fp-contract=off\")\n"
          "#else\n"
          "#pragma STDC FP_CONTRACT OFF\n"
          "#endif\n\n";
}

void Language::printPrelude(raw_ostream &os) const {
  os << "// Generated by Loopy MLIR.\n";
  StringRef flushFlag = is(SourceLanguage::OpenCL) ? "-cl-denorms-are-zero"
                        : is(SourceLanguage::CUDA) ? "-ftz=true"
                        : is(SourceLanguage::HIP)
                            ? "-fgpu-flush-denormals-to-zero"
                            : "";
  if (flushesDenormals() && !flushFlag.empty())
    os << "// Compile with " << flushFlag << " to flush denormal numbers.\n";
  os << "\n";
  if (is(SourceLanguage::OpenCL)) {
    for (StringRef extension : extensions)
      os << "#pragma OPENCL EXTENSION " << extension << " : enable\n";
    os << (extensions.empty() ? "" : "\n");
  } else {
    if (isCudaOrHip())
      os << (is(SourceLanguage::HIP) ? "#include <hip/hip_runtime.h>\n"
                                     : "#include <cuda_runtime.h>\n");
    os << "#include <math.h>\n#include <stdbool.h>\n#include <stdint.h>\n"
          "#include <stdlib.h>\n\n";
    if (is(SourceLanguage::OpenMP) && !isOffloaded())
      os << "// gcc 12 can lose the masked stores of a simd loop.\n"
            "#if __GNUC__ == 12\n"
            "#pragma GCC optimize(\"no-tree-loop-if-convert\")\n"
            "#endif\n\n";
  }
  for (StringRef prototype : prototypes)
    os << prototype << "\n\n";
  printRoundingPragma(os);
  bool declaresTarget =
      is(SourceLanguage::OpenMP) && isOffloaded() && helpers.size() != 0;
  os << (declaresTarget ? "#pragma omp declare target\n\n" : "");
  helpers.print(os);
  os << (declaresTarget ? "#pragma omp end declare target\n\n" : "");
}

} // namespace mlir::loopy::source
