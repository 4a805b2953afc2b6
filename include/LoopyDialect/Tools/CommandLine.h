// The start of a command that takes passes.

#ifndef LOOPYDIALECT_TOOLS_COMMANDLINE_H
#define LOOPYDIALECT_TOOLS_COMMANDLINE_H

#include "LoopyDialect/Runtime/FlagFile.h"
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

  /// Prints an error if a flag file cannot be read, or if an option holds a
  /// character that a word processor put in place of a quote, a dash or a
  /// space. The passes must be registered.
  llvm::LogicalResult check() const;

  /// Whether `--name` or `-name` is among the words.
  bool hasSwitch(llvm::StringRef name) const;

  /// The flag files, and the transform scripts that options name.
  std::vector<std::string> getFilesRead() const;

private:
  llvm::InitLLVM init;
  runtime::ExpandedFlags expanded;
  runtime::Status status;
  llvm::SmallVector<const char *> words;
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
