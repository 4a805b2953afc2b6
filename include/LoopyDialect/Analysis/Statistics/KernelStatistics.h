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

/// An analysis of a kernel that `prepareKernel` has brought into shape:
/// `getAnalysis<StatisticsAnalysis>()`. Without a schedule, the kernel counts
/// as one launch. Results do not refer to the kernel, and may outlive it.
class StatisticsAnalysis {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StatisticsAnalysis)

  explicit StatisticsAnalysis(KernelOp kernel);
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
};

/// The floating-point operations in a table of operations. A complex sum is 2,
/// a complex product 6, a complex quotient 11, and anything else 1.
Count getFlops(const CountTable &operations);

} // namespace mlir::loopy

#endif
