// Runs the work groups of a launch on OpenMP's threads.

#ifndef LOOPY_LIB_RUNTIME_CPU_H
#define LOOPY_LIB_RUNTIME_CPU_H

#include "LoopyDialect/Runtime/Status.h"

namespace mlir::loopy::runtime {

class Call;

/// Generated code that runs the groups from `begin` up to `end`.
using GroupFunction = void (*)(Call *call, int64_t begin, int64_t end,
                               void **arguments);

struct Groups {
  GroupFunction function;
  Call *call;
  void **arguments;
  int64_t count;
};

/// Runs all the groups. If `threads` is zero, OpenMP chooses their number, and
/// on a machine without an OpenMP runtime the calling thread does the work.
Status runOnThreads(const Groups &groups, int threads, bool flushDenormals);

/// Lets a child that is forked later use OpenMP. `runOnThreads` does this too.
void prepareOpenMP();

/// If `flush`, this thread treats denormals as zero while the object lives.
class DenormalMode {
public:
  explicit DenormalMode(bool flush);
  DenormalMode(const DenormalMode &) = delete;
  DenormalMode &operator=(const DenormalMode &) = delete;
  ~DenormalMode();

private:
  bool flush;
  uint64_t saved = 0;
};

} // namespace mlir::loopy::runtime

#endif
