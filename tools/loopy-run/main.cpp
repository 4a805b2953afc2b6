// Runs, checks and times a kernel. It links no LLVM, so it can be copied to a
// GPU machine together with compiled libraries.

#include "Kernel.h"
#include "Options.h"
#include "ParseValue.h"
#include "Process.h"
#include "Report.h"
#include "Tune.h"

#include <algorithm>
#include <iostream>

using namespace mlir::loopy::runtime;

/// Loads the kernel, and if asked its reference. Compiles them first if the
/// input is source text.
static Status loadKernels(const Options &options, Kernel &kernel,
                          Kernel &reference) {
  bool compiled = false;
  LOOPY_TRY(isLibrary(options.input, compiled));
  if (compiled && !options.compileFlags.empty())
    return invalid("'", options.compileFlags.front(),
                   "' is not an option for a library that is already compiled");
  TemporaryLibrary temporary;
  if (!compiled) {
    std::vector<std::string> arguments = options.compileFlags;
    arguments.push_back(options.input);
    if (options.check)
      arguments.emplace_back("--with-reference");
    LOOPY_TRY(temporary.compile(arguments));
  }
  std::string path = compiled ? options.input : temporary.getPath();
  LOOPY_TRY(kernel.load(path, options.kernel, Kernel::Version::Compiled));
  if (!options.check)
    return {};
  return reference.load(path, options.kernel, Kernel::Version::Reference);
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

static Status check(const Signature &signature, const Binding &binding,
                    const NamedArrays &outputs, const Kernel &reference) {
  const Signature &referenceSignature = reference.getSignature();
  if (!referenceSignature.note.empty())
    std::cout << "check: comparing with the same schedule on one CPU thread, "
              << "as " << referenceSignature.note << '\n';
  NamedArrays inputs;
  for (size_t i = 0; i < binding.arrays.size(); ++i)
    inputs[signature.arguments[i].name] = binding.arrays[i];
  Binding referenceBinding;
  if (Status status =
          bindArguments(referenceSignature, inputs, false, referenceBinding);
      status.failed())
    return fail(status.code,
                "cannot run the kernel as written: ", status.message);
  loopy_options oneThread = LOOPY_DEFAULT_OPTIONS;
  oneThread.threads = 1;
  NamedArrays expected;
  LOOPY_TRY(reference.run(referenceBinding, oneThread, expected));
  std::string report;
  LOOPY_TRY(compare(signature, outputs, expected, report));
  std::cout << report << '\n';
  return {};
}

static Status runOnce(const Options &options, const Kernel &kernel,
                      const Kernel &reference, const Binding &binding) {
  NamedArrays outputs;
  LOOPY_TRY(kernel.run(binding, options.call, outputs));
  if (options.outputDirectory.empty())
    for (const auto &[name, array] : outputs)
      std::cout << summarize(name, array) << '\n';
  if (options.check)
    LOOPY_TRY(check(kernel.getSignature(), binding, outputs, reference));
  if (options.outputDirectory.empty())
    return {};
  return writeOutputs(options.outputDirectory, outputs);
}

static Status run(const std::vector<std::string> &words) {
  Options options;
  LOOPY_TRY(parseOptions(words, options));
  if (options.help) {
    std::cout << getHelpText();
    return {};
  }
  Kernel kernel;
  Kernel reference;
  LOOPY_TRY(loadKernels(options, kernel, reference));
  const Signature &signature = kernel.getSignature();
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
  Status status = run({argv + 1, argv + argc});
  if (!status.message.empty())
    std::cerr << "loopy-run: error: " << status.message << '\n';
  return status.failed() ? 1 : 0;
}
