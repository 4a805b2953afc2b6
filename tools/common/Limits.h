// The limits that only a command can set: they guard upstream's code, which
// cannot be stopped from outside without ending the process.

#ifndef LOOPY_TOOLS_COMMON_LIMITS_H
#define LOOPY_TOOLS_COMMON_LIMITS_H

#include "llvm/Support/MemoryBuffer.h"

#include <optional>

namespace mlir::loopy {

struct ParserHazard {
  size_t offset;
  std::string message;
};

/// The first place in MLIR text, which ends with a null, that would crash
/// upstream's parser.
std::optional<ParserHazard> findParserHazard(llvm::StringRef text);

/// Reads `path`, or standard input for `-`, and refuses MLIR text with a
/// hazard. Prints the error and gives null on failure. It also sets the limit
/// of `--isl-seconds`.
std::unique_ptr<llvm::MemoryBuffer> openLimitedInput(llvm::StringRef path);

} // namespace mlir::loopy

#endif
