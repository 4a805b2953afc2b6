// Reads flag files, and splits them into words.

#include "LoopyDialect/Runtime/FlagFile.h"

#include "LoopyDialect/Runtime/ByteOrderMark.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <iconv.h>
#include <sstream>

namespace mlir::loopy::runtime {

static std::vector<std::string> split(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n\f";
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

/// Changes nothing unless `text` starts with that encoding's mark.
static bool convertFromUtf16(std::string &text) {
  if (text.rfind("\xFF\xFE", 0) != 0 && text.rfind("\xFE\xFF", 0) != 0)
    return true;
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1)
    return false;
  std::string result(2 * text.size(), '\0');
  char *from = text.data(), *to = result.data();
  size_t left = text.size(), room = result.size();
  iconv(converter, &from, &left, &to, &room);
  iconv_close(converter);
  text = result.substr(0, result.size() - room);
  return left == 0;
}

static Status expand(const std::vector<std::string> &words, int depth,
                     ExpandedFlags &expanded) {
  constexpr int maxDepth = 16;
  for (const std::string &word : words) {
    if (word.size() < 2 || word[0] != '@') {
      expanded.words.push_back(word);
      continue;
    }
    std::string path = word.substr(1);
    if (depth == maxDepth)
      return invalid("the response file '", path, "' includes itself");
    std::ifstream file(path, std::ios::binary);
    std::ostringstream stream;
    if (file.peek() != std::ifstream::traits_type::eof())
      stream << file.rdbuf();
    if (!file.is_open() || file.bad())
      return invalid("cannot read the response file '", path,
                     "': ", std::strerror(errno));
    std::string text = stream.str();
    if (!convertFromUtf16(text))
      return invalid("the response file '", path, "' is not valid UTF-16");
    expanded.files.push_back(path);
    LOOPY_TRY(expand(split(withoutByteOrderMark(text)), depth + 1, expanded));
  }
  return {};
}

Status expandFlagFiles(const std::vector<std::string> &words,
                       ExpandedFlags &expanded) {
  return expand(words, 0, expanded);
}

} // namespace mlir::loopy::runtime
