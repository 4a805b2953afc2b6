// What the searches of --tune share: timing, the best so far, and progress.

#ifndef LOOPY_TOOLS_RUN_SEARCH_H
#define LOOPY_TOOLS_RUN_SEARCH_H

#include "Kernel.h"
#include "Options.h"

namespace mlir::loopy::runtime {

class Search {
public:
  explicit Search(const Options &options) : options(options) {}

  /// Times one variant, and reports it. `isBest` is set if it beats the others.
  Status consider(const Kernel &kernel, const Binding &binding,
                  const std::string &label, bool &isBest);
  bool isEmpty() const { return count == 0; }
  /// The first variant is timed whatever the limit.
  bool isOutOfTime() const;
  void announce(const std::string &best) const;

private:
  const Options &options;
  std::chrono::steady_clock::time_point start =
      std::chrono::steady_clock::now();
  size_t count = 0;
  double bestSeconds = 0;
};

/// Binds the arguments, and adds the arrays to `given`, so that random inputs
/// are made once.
Status bindAndKeep(const Signature &signature, const Options &options,
                   NamedArrays &given, Binding &binding);

} // namespace mlir::loopy::runtime

#endif
