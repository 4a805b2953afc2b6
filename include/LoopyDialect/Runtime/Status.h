// How the runtime, which has no LLVM and throws nothing, reports failure.

#ifndef LOOPYDIALECT_RUNTIME_STATUS_H
#define LOOPYDIALECT_RUNTIME_STATUS_H

#include "LoopyDialect/Runtime/loopy.h"

#include <string>
#include <string_view>
#include <type_traits>

namespace mlir::loopy::runtime {

/// Joins strings and numbers into one string.
template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::string text;
  auto append = [&](const auto &part) {
    if constexpr (std::is_arithmetic_v<std::decay_t<decltype(part)>>)
      text += std::to_string(part);
    else
      text += part;
  };
  (append(parts), ...);
  return text;
}

/// Generated code reports by a number: 0 for success, 1 for a lack of memory,
/// and from this one on for its checks of bounds.
constexpr int32_t firstFault = 2;

/// Success, or a code and a message for the user.
struct [[nodiscard]] Status {
  loopy_status code = LOOPY_OK;
  std::string message;

  bool failed() const { return code != LOOPY_OK; }
};

/// A failure whose message is `concat(parts...)`.
template <typename... Parts>
Status fail(loopy_status code, const Parts &...parts) {
  return {code, concat(parts...)};
}

/// A failure that the caller's input is to blame for.
template <typename... Parts>
Status invalid(const Parts &...parts) {
  return fail(LOOPY_INVALID_ARGUMENT, parts...);
}

} // namespace mlir::loopy::runtime

/// Returns the Status of the expression from the function if it is a failure.
#define LOOPY_TRY(...)                                                         \
  if (auto loopyTried = (__VA_ARGS__); loopyTried.failed())                    \
  return loopyTried

#endif
