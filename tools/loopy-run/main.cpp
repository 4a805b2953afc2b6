// Runs, checks and times a kernel. It links no LLVM, so it can be copied to a
// GPU machine together with compiled libraries.

#include "Check.h"
#include "Load.h"
#include "Report.h"
#include "Roofline.h"
#include "Temporaries.h"
#include "Tune.h"
#include "TuneSchedule.h"

#include <iostream>

using namespace mlir::loopy::runtime;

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
  bool tunesSchedule = options.tune && hasAutomaticSchedule(options);
  if (tunesSchedule)
    LOOPY_TRY(tuneSchedule(options));
  LOOPY_TRY(loadKernel(options, kernel, options.check ? &reference : nullptr));
  const Signature &signature = kernel.getSignature();
  if (!options.outputDirectory.empty()) {
    std::vector<std::string> inputs;
    for (const auto &[name, text] : options.arguments)
      inputs.push_back(text);
    LOOPY_TRY(checkOutputFiles(options.outputDirectory, signature, inputs));
  }
  NamedArrays given;
  LOOPY_TRY(readArguments(signature, options, given));
  if (options.tune && !tunesSchedule)
    LOOPY_TRY(tune(kernel, options, given));
  Binding binding;
  LOOPY_TRY(bindArguments(signature, given, options.random, binding));
  LOOPY_TRY(runOnce(options, kernel, reference, binding));
  if (options.bench) {
    std::vector<double> seconds;
    LOOPY_TRY(kernel.measure(binding, options.call, seconds));
    std::cout << describeTimes(signature, binding.integers, seconds) << '\n';
    if (!options.roofline.empty())
      LOOPY_TRY(drawRoofline(options, kernel,
                             getRates(signature, binding.integers, seconds)));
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
