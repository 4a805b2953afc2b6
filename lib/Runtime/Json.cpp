// Prints and parses the part of JSON that descriptions use.

#include "Json.h"

#include <charconv>

namespace mlir::loopy::runtime {
namespace {

using Kind = Json::Kind;

void printString(std::string_view text, std::string &out) {
  constexpr std::string_view digits = "0123456789abcdef";
  out += '"';
  for (char c : text) {
    auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || c == '"' || c == '\\')
      out.append("\\u00").append({digits[byte / 16], digits[byte % 16]});
    else
      out += c;
  }
  out += '"';
}

class Parser {
public:
  explicit Parser(std::string_view text) : rest(text) {}

  bool parseAll(Json &json) { return parseValue(json, 0) && rest.empty(); }

private:
  static constexpr unsigned maxDepth = 2000;

  bool consume(std::string_view token) {
    if (rest.substr(0, token.size()) != token)
      return false;
    rest.remove_prefix(token.size());
    return true;
  }

  bool parseInteger(int64_t &value, size_t maxLength, int base) {
    std::string_view text = rest.substr(0, maxLength);
    auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), value, base);
    rest.remove_prefix(static_cast<size_t>(end - text.data()));
    return error == std::errc();
  }

  /// Parses what follows the opening quote.
  bool parseString(std::string &text) {
    while (!consume("\"")) {
      int64_t code = 0;
      if (consume("\\u00") && parseInteger(code, 2, 16)) {
        text += static_cast<char>(code);
        continue;
      }
      if (rest.empty() || rest.front() == '\\')
        return false;
      text += rest.front();
      rest.remove_prefix(1);
    }
    return true;
  }

  bool parseItems(Json &json, Kind kind, std::string_view close,
                  unsigned depth) {
    json.kind = kind;
    if (consume(close))
      return true;
    do {
      if (kind == Kind::Object &&
          !(consume("\"") && parseString(json.keys.emplace_back()) &&
            consume(":")))
        return false;
      if (!parseValue(json.items.emplace_back(), depth + 1))
        return false;
    } while (consume(","));
    return consume(close);
  }

  bool parseValue(Json &json, unsigned depth) {
    if (depth > maxDepth)
      return false;
    if (consume("["))
      return parseItems(json, Kind::Array, "]", depth);
    if (consume("{"))
      return parseItems(json, Kind::Object, "}", depth);
    if (consume("\"")) {
      json.kind = Kind::String;
      return parseString(json.text);
    }
    if (bool isTrue = consume("true"); isTrue || consume("false")) {
      json = Json::boolean(isTrue);
      return true;
    }
    if (consume("null"))
      return true;
    json.kind = Kind::Number;
    return parseInteger(json.number, rest.size(), 10);
  }

  std::string_view rest;
};

} // namespace

Json Json::boolean(bool value) { return {Kind::Boolean, value, {}, {}, {}}; }

Json Json::integer(int64_t value) { return {Kind::Number, value, {}, {}, {}}; }

Json Json::string(std::string_view value) {
  return {Kind::String, 0, std::string(value), {}, {}};
}

Json &Json::append(Json item) {
  kind = Kind::Array;
  items.push_back(std::move(item));
  return *this;
}

Json &Json::set(std::string_view key, Json value) {
  kind = Kind::Object;
  keys.emplace_back(key);
  items.push_back(std::move(value));
  return *this;
}

const Json &Json::operator[](std::string_view key) const {
  static const Json null;
  for (size_t i = 0; i < keys.size(); ++i)
    if (keys[i] == key)
      return items[i];
  return null;
}

void Json::print(std::string &out) const {
  switch (kind) {
  case Kind::Null:
    out += "null";
    break;
  case Kind::Boolean:
    out += number ? "true" : "false";
    break;
  case Kind::Number:
    out += std::to_string(number);
    break;
  case Kind::String:
    printString(text, out);
    break;
  case Kind::Array:
  case Kind::Object:
    out += kind == Kind::Array ? '[' : '{';
    for (size_t i = 0; i < items.size(); ++i) {
      out += i ? "," : "";
      if (kind == Kind::Object) {
        printString(keys[i], out);
        out += ':';
      }
      items[i].print(out);
    }
    out += kind == Kind::Array ? ']' : '}';
    break;
  }
}

std::optional<Json> Json::parse(std::string_view text) {
  Json json;
  if (!Parser(text).parseAll(json))
    return std::nullopt;
  return json;
}

} // namespace mlir::loopy::runtime
