// The start of a command that takes passes.

#ifndef LOOPYDIALECT_TOOLS_COMMANDLINE_H
#define LOOPYDIALECT_TOOLS_COMMANDLINE_H

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/LogicalResult.h"

namespace mlir::loopy {

/// Initializes LLVM, and replaces the arguments by ones with their response
/// files expanded. LLVM's parser frees its own expansion when it returns, while
/// MLIR still points to the options of passes in it.
class CommandLine {
public:
  CommandLine(int &argc, char **&argv);

  /// Prints an error if an option holds a character that a word processor put
  /// in place of a quote, a dash or a space. The passes must be registered.
  llvm::LogicalResult checkCharacters() const;

private:
  llvm::InitLLVM init;
  llvm::BumpPtrAllocator text;
  llvm::SmallVector<const char *> typed, words;
};

/// `--arg-types`, whose items `loadModule` takes.
struct ArgumentTypesOption : llvm::cl::list<std::string> {
  explicit ArgumentTypesOption(
      llvm::cl::OptionCategory &category = llvm::cl::getGeneralCategory())
      : list("arg-types", llvm::cl::CommaSeparated, llvm::cl::cat(category),
             llvm::cl::value_desc("a:float32,..."),
             llvm::cl::desc("Types of arguments that the file leaves open")) {}
};

} // namespace mlir::loopy

#endif
