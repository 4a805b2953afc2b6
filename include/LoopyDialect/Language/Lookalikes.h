// The characters that word processors put in place of plain ones.

#ifndef LOOPYDIALECT_LANGUAGE_LOOKALIKES_H
#define LOOPYDIALECT_LANGUAGE_LOOKALIKES_H

#include "llvm/ADT/StringRef.h"

#include <optional>

namespace mlir::loopy::knl {

struct Lookalike {
  /// The one that `text` starts with.
  static std::optional<Lookalike> at(llvm::StringRef text);

  /// Its name, itself and its code point.
  std::string description;
  /// What is meant. Empty for a quote, and for a character without width.
  llvm::StringRef plain;
  bool isQuote = false;
};

} // namespace mlir::loopy::knl

#endif
