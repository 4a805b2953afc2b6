// The command line of loopy-run.

#ifndef LOOPY_TOOLS_RUN_OPTIONS_H
#define LOOPY_TOOLS_RUN_OPTIONS_H

#include "LoopyDialect/Runtime/Status.h"

#include <vector>

namespace mlir::loopy::runtime {

struct Options {
  std::string input;
  /// Everything that loopy-run does not know: the passes, `--target` and so on.
  std::vector<std::string> compileFlags;
  std::vector<std::string> flagFiles;
  std::string kernel;
  /// Each `--arg`, as a name and a text.
  std::vector<std::pair<std::string, std::string>> arguments;
  std::string outputDirectory;
  std::string roofline;
  int32_t tuneSeconds = 60;
  loopy_options call = LOOPY_DEFAULT_OPTIONS;
  bool random = false;
  bool check = false;
  bool bench = false;
  bool tune = false;
  bool help = false;
  bool listPasses = false;
};

/// Parses the words after the command's name, and the `@files` among them.
Status parseOptions(const std::vector<std::string> &words, Options &options);

std::string_view getHelpText();

} // namespace mlir::loopy::runtime

#endif
