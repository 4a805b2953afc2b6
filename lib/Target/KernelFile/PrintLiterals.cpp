// Prints numbers, casts and brackets.

#include "ExpressionPrinter.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Language/Parser.h"

#include <charconv>
#include <cmath>

namespace mlir::loopy::knl {

std::string toName(StringRef word) {
  std::string name = word.empty() || llvm::isDigit(word[0]) ? "_" : "";
  for (char c : word)
    name += llvm::isAlnum(c) ? c : '_';
  return isValidName(name) ? name : name + "_";
}

/// The shortest number that rounds to `value` in the type `real`.
static std::string printReal(double value, Type real) {
  if (!std::isfinite(value))
    return std::isnan(value) ? "NAN" : value < 0 ? "-INFINITY" : "INFINITY";
  char buffer[32];
  for (int digits = 1; !real.isF64() && digits <= 9; ++digits) {
    double rounded = 0;
    std::from_chars(buffer,
                    std::to_chars(buffer, std::end(buffer), value,
                                  std::chars_format::general, digits)
                        .ptr,
                    rounded);
    if (Literal{{real}, 0, rounded}.to(real).number.real() == value) {
      value = rounded;
      break;
    }
  }
  std::string text(buffer, std::to_chars(buffer, std::end(buffer), value).ptr);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

static Text literalText(std::string text, SourceType type) {
  Precedence level = text[0] == '-' ? Precedence::Unary : Precedence::Atom;
  return {std::move(text), type, level, true};
}

Text printLiteral(Attribute attribute, Type dtype) {
  MLIRContext *context = dtype.getContext();
  Literal value = Literal::fromAttribute(attribute, dtype);
  if (dtype.isInteger(1))
    return literalText(value.integer ? "True" : "False", {dtype});
  if (dtype.isIntOrIndex())
    return literalText(value.integer < 0
                           ? std::to_string(int64_t(value.integer))
                           : std::to_string(uint64_t(value.integer)),
                       Literal::ofInteger(context, value.integer)->type);

  auto complex = dyn_cast<ComplexType>(dtype);
  Type part = complex ? complex.getElementType() : dtype;
  Type wide = Float64Type::get(context);
  double re = value.number.real(), im = value.number.imag();
  auto isPlainZero = [](double x) { return x == 0 && !std::signbit(x); };
  if (isPlainZero(im))
    return literalText(printReal(re, part), {wide, true});
  SourceType type = {ComplexType::get(wide), true};
  if (isPlainZero(re) && im > 0 && std::isfinite(im))
    return literalText(printReal(im, part) + "j", type);
  if (re != 0 && im != 0 && std::isfinite(re) && std::isfinite(im))
    return {printReal(re, part) + (im < 0 ? " - " : " + ") +
                printReal(std::abs(im), part) + "j",
            type, Precedence::Sum, true};
  return {"complex(" + printReal(re, part) + ", " + printReal(im, part) + ")",
          type};
}

std::string bracketed(Text operand, Precedence least) {
  if (operand.precedence < least)
    return "(" + operand.text + ")";
  return std::move(operand.text);
}

Text castTo(Text operand, Type dtype) {
  return {dtypeName(dtype).str() + "(" + operand.text + ")", {dtype}};
}

std::string joinTexts(ArrayRef<Text> items) {
  return llvm::join(
      llvm::map_range(items, [](const Text &t) -> StringRef { return t.text; }),
      ", ");
}

std::string printTags(ArrayAttr tags) {
  if (!tags || tags.empty())
    return "";
  std::string list = llvm::join(
      llvm::map_to_vector(tags.getAsValueRange<StringAttr>(), toName), ", ");
  return tags.size() == 1 ? "$" + list : "${" + list + "}";
}

/// The promotion of `operands`, where the bits of `strong` pick those that turn
/// out not to be weak after all.
static SourceType promoteAll(ArrayRef<Text> operands, unsigned strong) {
  SourceType common;
  for (auto [position, operand] : llvm::enumerate(operands)) {
    SourceType type = operand.type;
    type.isWeak &= operand.isLiteral || !(strong >> position & 1);
    common = position ? promote(common, type) : type;
  }
  return common;
}

SourceType
ExpressionPrinter::unifyIndices(MutableArrayRef<Text> operands) const {
  if (SourceType common = promoteAll(operands, 0); common.comesFromSize())
    return common;
  for (Text &operand : operands) {
    auto type = cast<IntegerType>(operand.type.dtype);
    if (type.isUnsigned() || type.getWidth() < 32)
      operand = castTo(
          std::move(operand),
          IntegerType::get(type.getContext(), type.getWidth() < 32 ? 32 : 64));
  }
  SourceType common = {operands[0].type.dtype, true};
  for (Text &operand : operands) {
    common.isWeak &= operand.type.isWeak;
    if (operand.type.dtype.isInteger(64))
      common.dtype = operand.type.dtype;
  }
  if (isWidened || operands.size() == 1 || common.dtype.isInteger(64) ||
      llvm::all_of(operands, [](const Text &t) { return t.isLiteral; }))
    return common;
  Type wide = IntegerType::get(common.dtype.getContext(), 64);
  operands[0] = castTo(std::move(operands[0]), wide);
  return {wide};
}

SourceType ExpressionPrinter::unify(MutableArrayRef<Text> operands, Type dtype,
                                    Operator op) const {
  if (dtype.isIndex())
    return unifyIndices(operands);
  auto fits = [&] {
    // The importer would fold the operation away.
    if (op != Operator::None &&
        llvm::all_of(operands, [](const Text &t) { return t.isLiteral; }))
      return false;
    return llvm::all_of(llvm::seq(1U << operands.size()), [&](unsigned strong) {
      SourceType common = promoteAll(operands, strong);
      return (op == Operator::None ? common : operandType(op, common))
                 .computingType() == dtype;
    });
  };
  for (bool castsAny : {false, true})
    for (Text &operand : operands)
      if ((castsAny ? !(operand.type == SourceType{dtype})
                    : operand.type.dtype != dtype && !operand.isLiteral) &&
          !fits())
        operand = castTo(std::move(operand), dtype);
  SourceType common = promoteAll(operands, 0);
  return {dtype, common.isWeak,
          isa<IntegerType>(dtype) ? common.origin : Origin::Data};
}

} // namespace mlir::loopy::knl
