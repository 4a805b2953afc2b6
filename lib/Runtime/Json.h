// The part of JSON that descriptions use. Numbers are integers.

#ifndef LOOPY_LIB_RUNTIME_JSON_H
#define LOOPY_LIB_RUNTIME_JSON_H

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mlir::loopy::runtime {

struct Json {
  enum class Kind : uint8_t { Null, Boolean, Number, String, Array, Object };

  Kind kind = Kind::Null;
  int64_t number = 0;
  std::string text;
  /// The elements of an array, or the values of an object.
  std::vector<Json> items;
  std::vector<std::string> keys;

  static Json boolean(bool value);
  static Json integer(int64_t value);
  static Json string(std::string_view value);

  /// These turn a null into an array or an object.
  Json &append(Json item);
  Json &set(std::string_view key, Json value);

  /// The value under `key`, or a null.
  const Json &operator[](std::string_view key) const;

  void print(std::string &out) const;

  /// Reads what `print` writes.
  static std::optional<Json> parse(std::string_view text);
};

} // namespace mlir::loopy::runtime

#endif
