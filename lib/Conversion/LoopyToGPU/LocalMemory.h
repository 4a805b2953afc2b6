// What the GPU back end decides about a finalized kernel's local arrays.

#ifndef LOOPY_LIB_CONVERSION_LOOPYTOGPU_LOCALMEMORY_H
#define LOOPY_LIB_CONVERSION_LOOPYTOGPU_LOCALMEMORY_H

#include "LoopyDialect/Analysis/KernelSets.h"

namespace mlir::loopy {

/// Pads the rows of local arrays where that saves bank conflicts, as long as
/// all local arrays together stay within `maxBytes`.
void padAgainstBankConflicts(KernelSets &sets, int64_t maxBytes);

/// The stores that copy a global element to a local one, which nothing touches
/// during the work before the next barrier.
DenseSet<Operation *> findDeferrableCopies(KernelSets &sets);

} // namespace mlir::loopy

#endif
