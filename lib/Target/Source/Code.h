// Lines of C, which are indented and wrapped only when they are printed.

#ifndef LOOPY_TARGET_SOURCE_CODE_H
#define LOOPY_TARGET_SOURCE_CODE_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/Twine.h"

#include <string>
#include <vector>

namespace mlir::loopy::source {

/// A line that ends with `{` opens a block, and one that starts with `}` closes
/// one.
class Code {
public:
  void add(const Twine &line) { lines.push_back(line.str()); }

  /// Adds each line of `text`, whatever its indentation.
  void addLines(StringRef text);

  /// Adds an empty line, unless it would be the first.
  void separate() {
    if (!lines.empty())
      add("");
  }

  size_t size() const { return lines.size(); }

  /// Closes the block that `} else {` opened at line `start`. If it holds one
  /// `if` statement and nothing else, the two become `else if`.
  void closeElse(size_t start);

  void print(raw_ostream &os) const;

private:
  std::vector<std::string> lines;
};

} // namespace mlir::loopy::source

#endif // LOOPY_TARGET_SOURCE_CODE_H
