// Which subscripts are proved to stay within their extents.

#ifndef LOOPYDIALECT_ANALYSIS_BOUNDS_H
#define LOOPYDIALECT_ANALYSIS_BOUNDS_H

#include "LoopyDialect/Analysis/Accesses.h"

namespace mlir::loopy {

/// For each load and store that has any: the positions of the subscripts that
/// must be checked when it runs. An extent of `?` is never proved.
using UnprovedAccesses = DenseMap<Operation *, SmallVector<unsigned, 2>>;

/// Finds those of a prepared kernel, unless it has turned off the check.
UnprovedAccesses findUnprovedAccesses(KernelOp kernel);

/// What each subscript of `access` must stay below.
SmallVector<AffineExpr> getSubscriptLimits(VariableOp variable, bool isLinear);

/// The assumptions, and that the parameters of `set` fit their types.
isl::Set withKnownFacts(KernelSets &sets, const isl::Set &set);

/// Whether the kernel lets pass a fault that depends on its scalar arguments,
/// and some of those may give it `instances` but none of the `faulty` ones.
bool isLeftToArguments(KernelSets &sets, const isl::Set &instances,
                       const isl::Set &faulty);

} // namespace mlir::loopy

#endif
