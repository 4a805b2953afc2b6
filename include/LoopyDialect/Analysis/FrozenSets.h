// Lets queries on a kernel that does not change share their results.

#ifndef LOOPYDIALECT_ANALYSIS_FROZENSETS_H
#define LOOPYDIALECT_ANALYSIS_FROZENSETS_H

#include "LoopyDialect/Analysis/Accesses.h"

namespace mlir::loopy {

/// A promise that no instruction or domain changes while it lives. Like the
/// sets, it belongs to one thread.
class FrozenSets {
public:
  explicit FrozenSets(KernelSets &sets);
  FrozenSets(const FrozenSets &) = delete;
  FrozenSets &operator=(const FrozenSets &) = delete;
  ~FrozenSets();

  struct Memo {
    DenseMap<Value, Condition> conditions;
    DenseMap<std::tuple<Value, Value, unsigned>, Condition> comparisons;
    /// By the block, and the instances of the inames around it.
    DenseMap<std::pair<Block *, isl_set *>, Estimate> reached;
    DenseMap<Operation *, Estimate> footprints;
  };
  /// Null unless `sets` are frozen.
  static Memo *findMemo(const KernelSets &sets);

private:
  KernelSets &sets;
  FrozenSets *outer;
  Memo memo;
};

} // namespace mlir::loopy

#endif
