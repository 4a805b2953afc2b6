// The syntax of `@FILE`, which all the commands share.

#ifndef LOOPYDIALECT_RUNTIME_FLAGFILE_H
#define LOOPYDIALECT_RUNTIME_FLAGFILE_H

#include <string>
#include <string_view>
#include <vector>

namespace mlir::loopy::runtime {

/// Splits `text` at white space outside quotes. A backslash escapes the next
/// character or continues the line, and a word that starts with `#` is a
/// comment up to the end of its line.
std::vector<std::string> splitFlagFile(std::string_view text);

} // namespace mlir::loopy::runtime

#endif
