// Searches block sizes one at a time, until no change of one is faster.

#include "Tune.h"

#include "ParseValue.h"
#include "Search.h"

#include <algorithm>
#include <cstring>

namespace mlir::loopy::runtime {
namespace {

using Sizes = std::vector<int64_t>;

constexpr int64_t firstSize = 32, largestSize = 1024;
constexpr int maxRounds = 3;

class Tuner {
public:
  Tuner(const Kernel &kernel, const Options &options, NamedArrays &given)
      : kernel(kernel), signature(kernel.getSignature()), options(options),
        given(given), search(options) {}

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
  Search search;
  /// The positions of the arguments to search.
  std::vector<size_t> unknowns;
  std::vector<Sizes> tried;
  Sizes best;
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
                   "\nnote: --block-loops='sizes=?' makes them arguments, and "
                   "--auto-schedule has variants of its own");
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
  if (search.isOutOfTime() ||
      std::find(tried.begin(), tried.end(), sizes) != tried.end())
    return {};
  Binding trial;
  if (set(sizes).failed() ||
      bindAndKeep(signature, options, given, trial).failed())
    return {};
  bool isBest = false;
  LOOPY_TRY(search.consider(kernel, trial, describe(sizes, ""), isBest));
  if (isBest)
    best = sizes;
  tried.push_back(sizes);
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
  search.announce(describe(best, "--arg "));
  return set(best);
}

Status tune(const Kernel &kernel, const Options &options, NamedArrays &given) {
  return Tuner(kernel, options, given).run();
}

} // namespace mlir::loopy::runtime
