// Turns the text of an `--arg` into a value.

#include "ParseValue.h"

#include "Npy.h"

#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>

namespace mlir::loopy::runtime {
namespace {

using Kind = DType::Kind;

/// A number whose type is still open.
struct Literal {
  Number number;
  /// Its exact value, if it is an integer.
  std::optional<Integer> integer;
};

/// Beyond every integer type, and well within `Integer`.
constexpr double hugeInteger = 1e30;

Literal fromNumber(Number number) {
  double real = number.real();
  if (number.imag() != 0 || std::trunc(real) != real ||
      std::fabs(real) > hugeInteger)
    return {number, std::nullopt};
  return {number, static_cast<Integer>(real)};
}

std::optional<Integer> parseInteger(std::string_view text) {
  bool negative = text.substr(0, 1) == "-";
  text.remove_prefix(text.find_first_of("+-") == 0 ? 1 : 0);
  constexpr size_t maxDigits = 30;
  if (text.empty() || text.size() > maxDigits ||
      text.find_first_not_of("0123456789") != std::string_view::npos)
    return std::nullopt;
  Integer value = 0;
  for (char digit : text)
    value = (value * 10) + (digit - '0');
  return negative ? -value : value;
}

/// Parses `1.5`, `2j` or `1.5-2j`.
std::optional<Number> parseNumber(const std::string &text) {
  char *end = nullptr;
  double first = std::strtod(text.c_str(), &end);
  std::string_view rest = end;
  if (end == text.c_str())
    return std::nullopt;
  if (rest.empty())
    return first;
  if (rest == "j")
    return Number(0, first);
  double second = std::strtod(end, &end);
  if (rest.find_first_of("+-") != 0 || std::string_view(end) != "j")
    return std::nullopt;
  return Number(first, second);
}

std::optional<Literal> parseLiteral(std::string text) {
  if (text.size() > 1 && text.front() == '(' && text.back() == ')')
    text = text.substr(1, text.size() - 2);
  if (text == "True" || text == "true")
    return fromNumber(1);
  if (text == "False" || text == "false")
    return fromNumber(0);
  std::optional<Number> number = parseNumber(text);
  if (!number)
    return std::nullopt;
  if (std::optional<Integer> integer = parseInteger(text))
    return Literal{*number, integer};
  return fromNumber(*number);
}

bool isIntegral(const DType &type) {
  return type.isInteger() || type.kind == Kind::Bool;
}

Status cannotHold(const Argument &argument, const std::string &text) {
  return invalid("'", argument.name, "' is ", argument.type->name,
                 ", which cannot hold ", text);
}

Status makeScalar(const Argument &argument, const Literal &literal,
                  const std::string &text, Array &value) {
  const DType &type = *argument.type;
  if (isIntegral(type))
    return literal.integer ? makeInteger(argument, *literal.integer, value)
                           : cannotHold(argument, text);
  if (type.kind != Kind::Complex && literal.number.imag() != 0)
    return cannotHold(argument, text);
  LOOPY_TRY(Array::create(type, {}, value));
  value.setNumber(0, literal.number);
  return {};
}

Status readFile(const Argument &argument, const std::string &path,
                Array &value) {
  std::ifstream file(path, std::ios::binary);
  if (!file && argument.shape.empty())
    return invalid("the value of '", argument.name, "', '", path,
                   "', is neither a number nor a file");
  Status status = file ? readNpy(file, value) : invalid(std::strerror(errno));
  if (status.failed())
    return fail(status.code, "cannot read '", argument.name, "' from '", path,
                "': ", status.message);
  return {};
}

} // namespace

Status makeInteger(const Argument &argument, Integer number, Array &value) {
  LOOPY_TRY(Array::create(*argument.type, {}, value));
  value.setInteger(0, number);
  if (readInteger(*value.type, value.at(0)) != number ||
      (value.type->kind == Kind::Bool && number > 1))
    return cannotHold(argument, toString(number));
  return {};
}

Status parseValue(const Argument &argument, const std::string &text,
                  Array &value) {
  if (std::optional<Literal> literal = parseLiteral(text)) {
    if (!argument.shape.empty())
      return invalid("'", argument.name,
                     "' is an array, so it takes a .npy file, not ", text);
    return makeScalar(argument, *literal, text, value);
  }
  LOOPY_TRY(readFile(argument, text, value));
  if (value.type == argument.type)
    return {};
  if (argument.shape.empty() && value.shape.empty()) {
    Literal literal = fromNumber(value.get(0));
    if (isIntegral(*value.type))
      literal.integer = readInteger(*value.type, value.at(0));
    return makeScalar(argument, literal, value.printElement(0), value);
  }
  if (argument.type->kind == Kind::BFloat && value.type->name == "float32")
    return value.convert(*argument.type, value);
  return invalid("'", argument.name, "' is ", argument.type->name, ", but '",
                 text, "' holds ", value.type->name);
}

} // namespace mlir::loopy::runtime
