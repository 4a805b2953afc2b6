// Turns the user's names into identifiers that are legal in every C dialect.

#ifndef LOOPY_TARGET_SOURCE_NAMES_H
#define LOOPY_TARGET_SOURCE_NAMES_H

#include "mlir/IR/Value.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

#include <string>
#include <vector>

namespace mlir::loopy::source {

/// Returns the name in the location of `value`, or an empty string.
StringRef getUserName(Value value);

/// Returns `name` with whatever an identifier cannot hold replaced, and changed
/// if a language or one of the included headers reserves it.
std::string legalizeName(StringRef name);

/// Like `legalizeName`, but also avoids the functions of the C library.
std::string legalizeFunctionName(StringRef name);

/// The identifiers of one function. None shadows another, and a name is free
/// again once its scope is closed.
class NameTable {
public:
  /// Keeps `invent` from taking `name`, which the user has for something else.
  void setAside(StringRef name) { userNames.insert(name); }

  /// Returns `name` if it is legal and free, and otherwise a variant of it.
  std::string claim(StringRef name);

  /// Returns a name that starts with `stem` and is none of the user's.
  std::string invent(StringRef stem);

  void openScope() { scopeStarts.push_back(claimed.size()); }
  void closeScope();

private:
  std::string claimNumbered(const std::string &stem);
  std::string record(std::string name);

  llvm::StringSet<> userNames, visible;
  llvm::StringMap<unsigned> lastNumber;
  std::vector<std::string> claimed;
  std::vector<size_t> scopeStarts;
};

} // namespace mlir::loopy::source

#endif // LOOPY_TARGET_SOURCE_NAMES_H
