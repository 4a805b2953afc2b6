// The limits that only a command can set: they guard upstream's code, which
// cannot be stopped from outside without ending the process.

#ifndef LOOPY_TOOLS_COMMON_LIMITS_H
#define LOOPY_TOOLS_COMMON_LIMITS_H

#include "llvm/Support/MemoryBuffer.h"

namespace mlir::loopy {

/// Reads `path`, or standard input for `-`, and refuses MLIR text that would
/// overflow the parser's stack. Prints the error and gives null on failure.
///
/// From then on the process ends with an error once isl has run for longer than
/// `--isl-seconds`. isl counts its steps, but one step can take any time.
std::unique_ptr<llvm::MemoryBuffer> openLimitedInput(llvm::StringRef path);

} // namespace mlir::loopy

#endif
