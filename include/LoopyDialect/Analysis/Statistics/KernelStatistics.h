// Exact counts of what a kernel does: operations, memory accesses,
// synchronization and footprints.

#ifndef LOOPYDIALECT_ANALYSIS_STATISTICS_KERNELSTATISTICS_H
#define LOOPYDIALECT_ANALYSIS_STATISTICS_KERNELSTATISTICS_H

#include "LoopyDialect/Analysis/Statistics/CountTable.h"
#include "LoopyDialect/Dialect/Loopy.h"

#include <functional>

namespace mlir::loopy {

struct StatisticsOptions {
  /// Work-items in a sub-group; at least 1.
  unsigned subgroupSize = 32;
  /// Counts an instruction again for each position along the hardware axes that
  /// it does not use.
  bool countRedundantWork = false;
  bool countWithinSubscripts = true;
  /// The instructions to count; by default all.
  std::function<bool(InstructionOp)> within;
};

/// One launch of a schedule. The counts of work cover all its runs.
struct LaunchStatistics {
  Count runs;
  /// The groups and the work-items of a group along each axis.
  SmallVector<Count> groups, groupShape;
  /// What a group declares, before padding.
  Count localBytes;
  Count atomics;
  /// All floating-point operations, and those in double precision.
  Count flops, doubleFlops;
  /// The global footprint of each run, added up.
  Count bytes;
};

/// An analysis of a kernel that `prepareKernel` has brought into shape:
/// `getAnalysis<StatisticsAnalysis>()`. Without a schedule, the kernel counts
/// as one launch. Results do not refer to the kernel, and may outlive it.
class StatisticsAnalysis {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StatisticsAnalysis)

  /// A loop whose bounds are all among the temporaries in `typical` is counted
  /// in terms of them, even where it has an upper bound.
  explicit StatisticsAnalysis(KernelOp kernel, const Bindings &typical = {});
  ~StatisticsAnalysis();

  /// By name, dtype and granularity.
  CountTable countOperations(const StatisticsOptions &options = {});
  /// Global and local accesses by variable, tags, space, direction, dtype,
  /// granularity and strides.
  CountTable countAccesses(const StatisticsOptions &options = {});
  /// Launches and barriers by kind, as one work-item meets them. Empty without
  /// a schedule.
  CountTable countSynchronization();
  /// Distinct elements by variable, space, direction and dtype.
  CountTable countFootprints(const StatisticsOptions &options = {});
  /// In the order of the schedule. Empty without one.
  SmallVector<LaunchStatistics, 0> countLaunches();

  /// The floating-point operations of all work-items together.
  Count countFlops();
  /// The bytes of the footprints of the array arguments and global temporaries.
  Count countFootprintBytes();

  /// Whether the formulas hold for these values: they meet the assumptions, and
  /// give no array a negative extent.
  bool admits(const Bindings &parameters);

private:
  struct State;
  std::unique_ptr<State> state;
};

enum class TableKind { Operations, Accesses, Synchronization, Footprints };

/// The tables of one kernel.
struct KernelStatistics {
  std::string name;
  std::map<TableKind, CountTable> tables;
  SmallVector<LaunchStatistics, 0> launches;
};

/// The floating-point operations in a table of operations. A complex sum is 2,
/// a complex product 6, a complex quotient 11, and anything else 1.
Count getFlops(const CountTable &operations);

} // namespace mlir::loopy

#endif
