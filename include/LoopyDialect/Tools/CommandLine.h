// The start of a command that takes passes.

#ifndef LOOPYDIALECT_TOOLS_COMMANDLINE_H
#define LOOPYDIALECT_TOOLS_COMMANDLINE_H

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"

namespace mlir::loopy {

/// Initializes LLVM, and replaces the arguments by ones with their response
/// files expanded. LLVM's parser frees its own expansion when it returns, while
/// MLIR still points to the options of passes in it.
class CommandLine {
public:
  CommandLine(int &argc, char **&argv)
      : init(argc, argv), words(argv, argv + argc) {
    llvm::cl::ExpansionContext files(text, llvm::cl::TokenizeGNUCommandLine);
    // The parser meets the same error, and reports it.
    if (llvm::errorToBool(files.expandResponseFiles(words)))
      return;
    argc = static_cast<int>(words.size());
    argv = const_cast<char **>(words.data());
  }

private:
  llvm::InitLLVM init;
  llvm::BumpPtrAllocator text;
  llvm::SmallVector<const char *> words;
};

} // namespace mlir::loopy

#endif
