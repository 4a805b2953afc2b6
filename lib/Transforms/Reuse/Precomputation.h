// The general precomputation, which prefetching is a case of.

#ifndef LOOPY_TRANSFORMS_REUSE_PRECOMPUTATION_H
#define LOOPY_TRANSFORMS_REUSE_PRECOMPUTATION_H

#include "LoopyDialect/Transforms/Reuse.h"
#include "Patterns.h"
#include "Sites.h"

namespace mlir::loopy {

/// What to precompute.
struct PrecomputeTarget {
  /// The rule that is evaluated ahead.
  RuleOp rule;
  /// The array that the rule merely reads, if this is a prefetch.
  VariableOp array;
  /// Uses of the rule, or loads of the array.
  SmallVector<Site> sites;
  /// The footprint. Without any, it is that of the sites.
  SmallVector<Pattern> patterns;
};

/// Computes `target` into a temporary and reads that at the sites. It ignores
/// the parts of `how` that choose the sites.
FailureOr<Staged> precomputeSites(KernelOp kernel, KernelNames &names,
                                  Changes &changes,
                                  const PrecomputeTarget &target,
                                  const Precomputing &how);

/// Reads the option `flag` as outer inames.
std::optional<SmallVector<Value>> readOuter(Arguments &arguments,
                                            StringRef flag);

/// The name at the start of an option such as `a$tag[i]` or `f(i)`.
StringRef leadingName(StringRef text);

} // namespace mlir::loopy

#endif
