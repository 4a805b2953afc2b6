// What the searches of --tune share: timing, the best so far, and progress.

#include "Search.h"

#include <algorithm>
#include <iostream>

#include <unistd.h>

namespace mlir::loopy::runtime {

/// A change must save this share of the time, so that noise ends the search.
static constexpr double leastGain = 0.02;
static constexpr Kernel::Effort effort = {3, std::chrono::milliseconds(50)};

static const char *clearLine() {
  return isatty(STDERR_FILENO) ? "\r\033[K" : "";
}

Status Search::consider(const Kernel &kernel, const Binding &binding,
                        const std::string &label, bool &isBest) {
  std::vector<double> runs;
  LOOPY_TRY(kernel.measure(binding, options.call, runs, effort));
  double seconds = *std::min_element(runs.begin(), runs.end());
  isBest = isEmpty() || seconds < bestSeconds * (1 - leastGain);
  if (isBest)
    bestSeconds = seconds;
  std::cerr << clearLine() << "tuning " << ++count << ": " << label << " takes "
            << printReal(seconds * 1e3, 4) << " ms, the best "
            << printReal(bestSeconds * 1e3, 4) << " ms"
            << (isatty(STDERR_FILENO) ? "" : "\n") << std::flush;
  return {};
}

bool Search::isOutOfTime() const {
  return !isEmpty() && std::chrono::steady_clock::now() - start >=
                           std::chrono::seconds(options.tuneSeconds);
}

void Search::announce(const std::string &best) const {
  std::cerr << clearLine();
  std::cout << "tune: " << best << " (" << printReal(bestSeconds * 1e3, 4)
            << " ms, the best of " << count << " choices)" << std::endl;
}

Status bindAndKeep(const Signature &signature, const Options &options,
                   NamedArrays &given, Binding &binding) {
  LOOPY_TRY(bindArguments(signature, given, options.random, binding));
  for (size_t i = 0; i < binding.arrays.size(); ++i)
    if (signature.arguments[i].isArray)
      given.emplace(signature.arguments[i].name, binding.arrays[i]);
  return {};
}

} // namespace mlir::loopy::runtime
