// The short help of loopy-compile. LLVM's lists every pass of MLIR.

#ifndef LOOPY_TOOLS_COMPILE_HELP_H
#define LOOPY_TOOLS_COMPILE_HELP_H

#include "llvm/ADT/ArrayRef.h"

namespace mlir::loopy {

/// Describes the passes that `words` name, or if there are none the command.
/// Passes and options must be registered.
void printHelp(llvm::ArrayRef<char *> words);

/// Prints a line for each pass of the project. No pass may be registered yet.
void printPassList();

} // namespace mlir::loopy

#endif
