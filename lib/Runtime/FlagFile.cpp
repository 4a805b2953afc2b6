// Splits the text of a flag file into words.

#include "LoopyDialect/Runtime/FlagFile.h"

#include <algorithm>

namespace mlir::loopy::runtime {

std::vector<std::string> splitFlagFile(std::string_view text) {
  constexpr std::string_view byteOrderMark = "\xEF\xBB\xBF";
  constexpr std::string_view spaces = " \t\r\n\f";
  if (text.substr(0, byteOrderMark.size()) == byteOrderMark)
    text.remove_prefix(byteOrderMark.size());
  std::vector<std::string> words(1);
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i];
    bool isSpace = spaces.find(c) != std::string_view::npos;
    if (c == '\\') {
      size_t next =
          std::min(text.find_first_not_of(" \t\r", i + 1), text.size());
      if (next == text.size() || text[next] == '\n')
        i = next;
      else
        words.back() += text[++i];
    } else if (c == '#' && !quote && words.back().empty()) {
      i = std::min(text.find_first_of("\r\n", i), text.size());
    } else if (quote ? c == quote : c == '"' || c == '\'') {
      quote = quote ? '\0' : c;
    } else if (quote || !isSpace) {
      // Only a space separates the options of a pass.
      words.back() += isSpace ? ' ' : c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty())
    words.pop_back();
  return words;
}

} // namespace mlir::loopy::runtime
