// Which private and local temporaries hold values from one launch to another.

#ifndef LOOPYDIALECT_ANALYSIS_LIVENESS_H
#define LOOPYDIALECT_ANALYSIS_LIVENESS_H

#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Analysis/Execution.h"

namespace mlir::loopy {

/// What one launch does with a storage.
struct LaunchUse {
  LaunchOp launch;
  SetVector<InstructionOp> users, writers;
  /// It reads earlier values, or leaves some of them in place for a later read.
  bool needsEarlierValues = false;
  /// A later launch may read what it writes.
  bool leavesValues = false;
};

/// A private or local storage that is live at the start of some launch.
struct LiveStorage {
  /// The launches that touch it, in the order of the schedule.
  SmallVector<LaunchUse, 0> uses;
  /// The variables through which values of earlier launches are read.
  SetVector<VariableOp> variables;
  /// One such read, and whether it is known to happen.
  Access read;
  bool isCertain = false;
  /// A read, if any, of what only other work-items or groups have written to
  /// their copies.
  Access strayRead;
};

/// Refuses a storage with a stray read.
LogicalResult checkOwnCopy(const LiveStorage &live);

/// The live storages of a linearized kernel. Temporaries that share a base
/// storage are one, and a write to any of them defines the bytes that it
/// covers.
SmallVector<LiveStorage, 0> findLiveAcrossLaunches(KernelSets &sets);

/// Refuses a linearized kernel that may read from a private or local temporary
/// what an earlier launch wrote.
LogicalResult checkLiveAcrossLaunches(Execution &execution);

} // namespace mlir::loopy

#endif
