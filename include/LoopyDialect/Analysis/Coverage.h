// Which reads of a temporary find a value that their own copy of it was given.

#ifndef LOOPYDIALECT_ANALYSIS_COVERAGE_H
#define LOOPYDIALECT_ANALYSIS_COVERAGE_H

#include "LoopyDialect/Analysis/AccessTables.h"
#include "LoopyDialect/Analysis/LoopNesting.h"

namespace mlir::loopy {

/// The writes to one storage, of which work-items or lanes have a copy each.
class Coverage {
public:
  /// The pairs of instances of a write and a read that use the same copy.
  using SameCopy =
      function_ref<isl::Set(const Access &write, const Access &read)>;

  Coverage(KernelSets &sets, LoopNesting &nesting,
           ArrayRef<const Access *> accesses);

  /// The instances of `read`, as copy 1 of its inames, that no earlier write to
  /// the same copy provides for. A write that may happen counts as happening.
  isl::Set uncovered(const Access &read, SameCopy sameCopy);

  const AccessIndex &getWrites() const { return writes; }

private:
  /// Whether `write` plainly gives `read` all that it needs.
  bool plainlyCovers(const Access &write, const Access &read);
  /// The inames for each point of which `write` fills its whole variable.
  std::optional<SmallVector<Value>> fillsVariable(const Access &write);

  KernelSets &sets;
  LoopNesting &nesting;
  AccessIndex writes;
  DenseMap<const Access *, std::optional<SmallVector<Value>>> fills;
};

} // namespace mlir::loopy

#endif
