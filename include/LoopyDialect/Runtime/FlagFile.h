// The syntax of `@FILE`, which all the commands share.

#ifndef LOOPYDIALECT_RUNTIME_FLAGFILE_H
#define LOOPYDIALECT_RUNTIME_FLAGFILE_H

#include "LoopyDialect/Runtime/Status.h"

#include <vector>

namespace mlir::loopy::runtime {

struct ExpandedFlags {
  std::vector<std::string> words;
  /// The flag files that were read.
  std::vector<std::string> files;
};

/// Appends `words` to `expanded`, with the words of FILE for each `@FILE`, and
/// so on in those. A file is split at white space outside quotes. A backslash
/// escapes the next character or continues the line, and a word that starts
/// with `#` is a comment up to the end of its line.
Status expandFlagFiles(const std::vector<std::string> &words,
                       ExpandedFlags &expanded);

} // namespace mlir::loopy::runtime

#endif
