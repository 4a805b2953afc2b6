// Searches block sizes one at a time, until no change of one is faster.

#include "Tune.h"

#include "ParseValue.h"

#include <algorithm>
#include <cstring>
#include <iostream>

#include <unistd.h>

namespace mlir::loopy::runtime {
namespace {

using Sizes = std::vector<int64_t>;

constexpr int64_t firstSize = 32, largestSize = 1024;
constexpr int maxRounds = 3;
/// A change must save this share of the time, so that noise ends the search.
constexpr double leastGain = 0.02;
constexpr Kernel::Effort effort = {3, std::chrono::milliseconds(50)};

class Tuner {
public:
  Tuner(const Kernel &kernel, const Options &options, NamedArrays &given)
      : kernel(kernel), signature(kernel.getSignature()), options(options),
        given(given), isTerminal(isatty(STDERR_FILENO)) {}

  Status run();

private:
  Status findUnknowns();
  Status set(const Sizes &sizes);
  Status consider(const Sizes &sizes);
  std::string describe(const Sizes &sizes, std::string_view prefix) const;

  const Kernel &kernel;
  const Signature &signature;
  const Options &options;
  NamedArrays &given;
  bool isTerminal;
  /// The positions of the arguments to search.
  std::vector<size_t> unknowns;
  std::vector<Sizes> tried;
  Sizes best;
  double bestSeconds = 0;
};

} // namespace

/// Whether --block-loops gives such a name: `i_block_size` or `i_block2_size`.
static bool isBlockSize(std::string_view name) {
  size_t start = name.rfind("_block");
  if (start == std::string_view::npos)
    return false;
  size_t end = name.find_first_not_of("0123456789", start + strlen("_block"));
  return end != std::string_view::npos && name.substr(end) == "_size";
}

Status Tuner::findUnknowns() {
  for (size_t i = 0; i < signature.arguments.size(); ++i) {
    const Argument &argument = signature.arguments[i];
    if (!argument.isArray && argument.type->isInteger() &&
        isBlockSize(argument.name) && !given.count(argument.name))
      unknowns.push_back(i);
  }
  if (unknowns.empty())
    return invalid("kernel '", signature.name, "' has no block size to tune",
                   "\nnote: --block-loops='sizes=?' makes them arguments");
  return {};
}

Status Tuner::set(const Sizes &sizes) {
  for (size_t i = 0; i < unknowns.size(); ++i) {
    const Argument &argument = signature.arguments[unknowns[i]];
    LOOPY_TRY(makeInteger(argument, sizes[i], given[argument.name]));
  }
  return {};
}

std::string Tuner::describe(const Sizes &sizes, std::string_view prefix) const {
  std::string text;
  for (size_t i = 0; i < unknowns.size(); ++i)
    text += concat(i ? " " : "", prefix, signature.arguments[unknowns[i]].name,
                   "=", sizes[i]);
  return text;
}

/// Times `sizes`, unless it has done so or the assumptions forbid them.
Status Tuner::consider(const Sizes &sizes) {
  if (std::find(tried.begin(), tried.end(), sizes) != tried.end())
    return {};
  Binding trial;
  if (set(sizes).failed() ||
      bindArguments(signature, given, options.random, trial).failed())
    return {};
  // The random inputs are made once.
  for (size_t i = 0; i < trial.arrays.size(); ++i)
    if (signature.arguments[i].isArray)
      given.emplace(signature.arguments[i].name, trial.arrays[i]);
  std::vector<double> runs;
  LOOPY_TRY(kernel.measure(trial, options.call, runs, effort));
  double seconds = *std::min_element(runs.begin(), runs.end());
  if (tried.empty() || seconds < bestSeconds * (1 - leastGain)) {
    best = sizes;
    bestSeconds = seconds;
  }
  tried.push_back(sizes);
  std::cerr << (isTerminal ? "\r\033[K" : "") << "tuning " << tried.size()
            << ": " << describe(sizes, "") << " takes "
            << printReal(seconds * 1e3, 4) << " ms, the best "
            << printReal(bestSeconds * 1e3, 4) << " ms"
            << (isTerminal ? "" : "\n") << std::flush;
  return {};
}

Status Tuner::run() {
  LOOPY_TRY(findUnknowns());
  best.assign(unknowns.size(), firstSize);
  LOOPY_TRY(consider(best));
  for (int64_t size = 1; tried.empty() && size <= largestSize; size *= 2)
    LOOPY_TRY(consider(Sizes(unknowns.size(), size)));
  // The caller reports why the arguments do not fit.
  if (tried.empty())
    return set(best);
  Sizes previous;
  for (int round = 0; round < maxRounds && best != previous; ++round) {
    previous = best;
    for (size_t i = 0; i < unknowns.size(); ++i)
      for (int64_t size = 1; size <= largestSize; size *= 2) {
        Sizes sizes = best;
        sizes[i] = size;
        LOOPY_TRY(consider(sizes));
      }
  }
  std::cerr << (isTerminal ? "\r\033[K" : "");
  std::cout << "tune: " << describe(best, "--arg ") << " ("
            << printReal(bestSeconds * 1e3, 4) << " ms, the best of "
            << tried.size() << " choices)\n";
  return set(best);
}

Status tune(const Kernel &kernel, const Options &options, NamedArrays &given) {
  return Tuner(kernel, options, given).run();
}

} // namespace mlir::loopy::runtime
