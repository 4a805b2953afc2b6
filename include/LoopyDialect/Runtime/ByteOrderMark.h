// The mark that some editors start a UTF-8 file with.

#ifndef LOOPYDIALECT_RUNTIME_BYTEORDERMARK_H
#define LOOPYDIALECT_RUNTIME_BYTEORDERMARK_H

#include <string_view>

namespace mlir::loopy::runtime {

constexpr std::string_view byteOrderMark = "\xEF\xBB\xBF";

inline std::string_view withoutByteOrderMark(std::string_view text) {
  bool hasMark = text.substr(0, byteOrderMark.size()) == byteOrderMark;
  return text.substr(hasMark ? byteOrderMark.size() : 0);
}

} // namespace mlir::loopy::runtime

#endif
