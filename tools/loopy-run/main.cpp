// Runs, checks and times a kernel. It links no LLVM, so it can be copied to a
// GPU machine together with compiled libraries.

#include "Check.h"
#include "Options.h"
#include "ParseValue.h"
#include "Process.h"
#include "Report.h"
#include "Temporaries.h"
#include "Tune.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <iostream>

using namespace mlir::loopy::runtime;

/// Loads the kernel, and if asked its reference. Compiles them first if the
/// input is source text.
static Status loadKernels(const Options &options, Kernel &kernel,
                          Reference &reference) {
  bool compiled = false;
  LOOPY_TRY(isLibrary(options.input, compiled));
  if (compiled && !options.compileFlags.empty())
    return invalid("'", options.compileFlags.front(),
                   "' is not an option for a library that is already compiled");
  auto load = [&](const std::string &path) {
    LOOPY_TRY(kernel.load(path, options.kernel, Kernel::Version::Compiled));
    return options.check ? reference.load(path, kernel.getSignature())
                         : Status();
  };
  if (compiled)
    return load(options.input);
  auto folder = mlir::loopy::TemporaryPath::makeFolder();
  if (folder.get().empty())
    return invalid("cannot create a temporary folder: ", std::strerror(errno));
  std::string path = folder.get() + "/kernel.so";
  std::vector<std::string> arguments = options.compileFlags;
  arguments.insert(arguments.end(), {options.input, "-o", path});
  if (options.check)
    arguments.emplace_back("--with-reference");
  LOOPY_TRY(runCompiler(arguments, folder.get()));
  return load(path);
}

static Status readArguments(const Signature &signature, const Options &options,
                            NamedArrays &given) {
  std::vector<std::string> names = signature.getNames();
  for (const auto &[name, text] : options.arguments) {
    auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end()) {
      std::string list;
      for (const std::string &known : names)
        list += concat(list.empty() ? "" : ", ", known);
      return invalid("kernel '", signature.name, "' has no argument '", name,
                     "'\nnote: its arguments are: ", list);
    }
    if (given.count(name))
      return invalid("'", name, "' is given twice");
    auto position = static_cast<size_t>(found - names.begin());
    LOOPY_TRY(parseValue(signature.arguments[position], text, given[name]));
  }
  return {};
}

static Status runOnce(const Options &options, const Kernel &kernel,
                      const Reference &reference, const Binding &binding) {
  NamedArrays outputs;
  LOOPY_TRY(kernel.run(binding, options.call, outputs));
  if (options.outputDirectory.empty())
    for (const auto &[name, array] : outputs)
      std::cout << summarize(name, array) << '\n';
  if (options.check)
    LOOPY_TRY(reference.check(kernel.getSignature(), binding, outputs));
  if (options.outputDirectory.empty())
    return {};
  return writeOutputs(options.outputDirectory, outputs);
}

static Status run(const std::vector<std::string> &words) {
  Options options;
  LOOPY_TRY(parseOptions(words, options));
  if (options.listPasses)
    return runCompiler({"--list-passes"});
  if (options.help && options.compileFlags.empty()) {
    std::cout << getHelpText();
    return {};
  }
  if (options.help) {
    options.compileFlags.emplace_back("--help");
    return runCompiler(options.compileFlags);
  }
  Kernel kernel;
  Reference reference;
  LOOPY_TRY(loadKernels(options, kernel, reference));
  const Signature &signature = kernel.getSignature();
  if (!options.outputDirectory.empty()) {
    std::vector<std::string> inputs;
    for (const auto &[name, text] : options.arguments)
      inputs.push_back(text);
    LOOPY_TRY(checkOutputFiles(options.outputDirectory, signature, inputs));
  }
  NamedArrays given;
  LOOPY_TRY(readArguments(signature, options, given));
  if (options.tune)
    LOOPY_TRY(tune(kernel, options, given));
  Binding binding;
  LOOPY_TRY(bindArguments(signature, given, options.random, binding));
  LOOPY_TRY(runOnce(options, kernel, reference, binding));
  if (options.bench) {
    std::vector<double> seconds;
    LOOPY_TRY(kernel.measure(binding, options.call, seconds));
    std::cout << describeTimes(signature, binding.integers, seconds) << '\n';
  }
  return std::cout.flush() ? Status() : invalid("cannot write the report");
}

int main(int argc, char **argv) {
  // A limit on file sizes is then an error from `write` like any other.
  std::signal(SIGXFSZ, SIG_IGN);
  mlir::loopy::cleanUpOnSignals();
  Status status = run({argv + 1, argv + argc});
  if (!status.message.empty())
    std::cerr << "loopy-run: error: " << status.message << '\n';
  return status.failed() ? 1 : 0;
}
