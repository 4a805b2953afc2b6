// Parses the command line of loopy-run, which cannot use LLVM's parser.

#include "Options.h"

#include "LoopyDialect/Runtime/FlagFile.h"

#include <algorithm>
#include <charconv>

namespace mlir::loopy::runtime {

using Words = std::vector<std::string>;

std::string_view getHelpText() {
  return R"(Runs a kernel.

USAGE: loopy-run FILE [options] [passes and options of loopy-compile]

FILE is a library from loopy-compile, or a .knl or .mlir file to compile first.

OPTIONS:
  --target NAME     cpu (the default), cuda, hip, vulkan or opencl.
  --chip NAME       The processor. The default is this machine's.
  --arg NAME=VALUE  A number or a .npy file. Sizes follow from the arrays.
  --random          Fill the inputs that are not given, from a fixed seed.
  --output-dir DIR  Write DIR/NAME.npy for each output, instead of a summary.
  --check           Compare with the kernel as written, run in sequence.
  --bench           Print the median time without transfers.
  --roofline FILE   Also draw the rates under the device's limits, as SVG.
  --tune            Time variants of --auto-schedule, or else the block sizes
                    that are not given, and use the best.
  --tune-seconds N  Start no variant after so long. The default is 60.
  --kernel NAME     The entry point, where there are several.
  --device N        The device. The default is the rank on this node under MPI
                    or Slurm, modulo the number of devices, and otherwise 0.
  --threads N       The number of CPU threads.
  @FILE             Read more options from FILE.
  --list-passes     List the passes. --help --PASS describes one.
)";
}

static Status parseCount(std::string_view flag, std::string_view text,
                         int32_t least, int32_t &count) {
  const char *end = text.data() + text.size();
  auto [stop, error] = std::from_chars(text.data(), end, count);
  if (error != std::errc() || stop != end || count < least)
    return invalid("--", flag, " takes an integer from ", least, " up, not '",
                   text, "'");
  return {};
}

static bool *findSwitch(std::string_view flag, Options &options) {
  if (flag == "random")
    return &options.random;
  if (flag == "check")
    return &options.check;
  if (flag == "bench")
    return &options.bench;
  if (flag == "tune")
    return &options.tune;
  if (flag == "list-passes")
    return &options.listPasses;
  return flag == "help" || flag == "h" ? &options.help : nullptr;
}

static bool takesValue(std::string_view flag) {
  for (std::string_view known :
       {"arg", "kernel", "output-dir", "device", "threads", "target", "chip",
        "roofline", "tune-seconds"})
    if (flag == known)
      return true;
  return false;
}

static Status setValue(std::string_view flag, const std::string &value,
                       Options &options) {
  if (flag == "device")
    return parseCount(flag, value, 0, options.call.device);
  if (flag == "threads")
    return parseCount(flag, value, 1, options.call.threads);
  if (flag == "tune-seconds")
    return parseCount(flag, value, 0, options.tuneSeconds);
  if (flag == "arg") {
    size_t equals = value.find('=');
    if (equals == std::string::npos)
      return invalid("--arg takes NAME=VALUE, not '", value, "'");
    options.arguments.emplace_back(value.substr(0, equals),
                                   value.substr(equals + 1));
  } else if (flag == "kernel") {
    options.kernel = value;
  } else if (flag == "roofline") {
    options.roofline = value;
    options.bench = true;
  } else if (flag == "output-dir") {
    options.outputDirectory = value;
  } else {
    options.compileFlags.push_back(concat("--", flag, "=", value));
  }
  return {};
}

/// Parses the flag at `words[position]`, and moves on to its last word.
static Status parseFlag(const Words &words, size_t &position,
                        Options &options) {
  const std::string &word = words[position];
  size_t start = word[1] == '-' ? 2 : 1;
  size_t equals = word.find('=');
  bool hasValue = equals != std::string::npos;
  std::string flag = word.substr(start, equals - start);
  if (bool *value = findSwitch(flag, options)) {
    *value = true;
    return hasValue ? invalid("--", flag, " takes no value") : Status();
  }
  if (flag == "o" || flag == "emit")
    return invalid("'", word, "' is an option of loopy-compile only");
  if (!takesValue(flag)) {
    options.compileFlags.push_back(word);
    return {};
  }
  std::string value;
  if (hasValue)
    value = word.substr(equals + 1);
  else if (position + 1 < words.size())
    value = words[++position];
  if (value.empty())
    return invalid("--", flag, " needs a value");
  return setValue(flag, value, options);
}

static bool isBeyondAscii(const std::string &word) {
  return std::any_of(word.begin(), word.end(),
                     [](unsigned char c) { return c >= 0x80; });
}

Status parseOptions(const Words &words, Options &options) {
  ExpandedFlags flagFiles;
  LOOPY_TRY(expandFlagFiles(words, flagFiles));
  options.flagFiles = flagFiles.files;
  const Words &expanded = flagFiles.words;
  for (size_t i = 0; i < expanded.size(); ++i) {
    const std::string &word = expanded[i];
    if (word.size() > 1 && word[0] == '-') {
      LOOPY_TRY(parseFlag(expanded, i, options));
    } else if (options.input.empty()) {
      options.input = word;
    } else if (Words &flags = options.compileFlags;
               isBeyondAscii(word) ||
               std::any_of(flags.begin(), flags.end(), isBeyondAscii)) {
      // A typographic dash or quote, which loopy-compile will name.
      flags.push_back(word);
    } else {
      return invalid("there are two input files, '", options.input, "' and '",
                     word, "'");
    }
  }
  if (options.input.empty() && !options.help && !options.listPasses)
    return invalid("no input file; see --help");
  return {};
}

} // namespace mlir::loopy::runtime
