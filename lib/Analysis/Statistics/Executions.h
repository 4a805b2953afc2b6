// How often each instruction runs, by work-items and by sub-groups.

#ifndef LOOPYDIALECT_LIB_ANALYSIS_STATISTICS_EXECUTIONS_H
#define LOOPYDIALECT_LIB_ANALYSIS_STATISTICS_EXECUTIONS_H

#include "LoopyDialect/Analysis/Statistics/KernelStatistics.h"
#include "PointCounter.h"

namespace mlir::loopy {

enum class Granularity { WorkItem, Subgroup };

/// `workitem` or `subgroup`.
std::string getGranularityName(Granularity granularity);

/// The instructions that `options` selects.
SmallVector<InstructionOp>
getCountedInstructions(KernelOp kernel, const StatisticsOptions &options);

/// The points at which `instruction` runs. Temporaries that bound its loops are
/// parameters, and there its subscripts are taken to be in bounds.
Estimate getExecutedInstances(KernelSets &sets, InstructionOp instruction);

/// Restricts the dimensions of `elements` to the shape of `variable`, as far as
/// that is known and affine.
isl::Set withinShape(KernelSets &sets, isl::Set elements, VariableOp variable);

class Executions {
public:
  /// The extent of each hardware axis of a launch, by its number.
  using Extents = std::map<unsigned, Count>;

  Executions(PointCounter &points, const Bindings &typical);

  Count count(InstructionOp instruction, Granularity granularity,
              const StatisticsOptions &options);
  const Extents &getGroupShape(InstructionOp instruction) {
    return getGrid(instruction).local;
  }
  const Extents &getGroups(InstructionOp instruction) {
    return getGrid(instruction).group;
  }

private:
  struct Grid {
    Extents local, group;
  };

  const Grid &getGrid(InstructionOp instruction);
  Count getAxisExtent(ArrayRef<Value> inames, ArrayRef<Value> hostLoops);
  Count countInstances(InstructionOp instruction, Granularity granularity);

  PointCounter &points;
  Bindings typical;
  /// Whether something runs even in a work group whose inames have no points.
  bool hasPartial = false;
  /// Both use null for the one launch of a kernel without a schedule.
  DenseMap<Operation *, Operation *> launches;
  std::map<Operation *, SetVector<Value>> hardwareInames;
  std::map<Operation *, Grid> grids;
  DenseMap<Operation *, Estimate> instances;
  /// By the address of a set in `instances`, which most instructions share, and
  /// the inames counted.
  std::map<std::tuple<std::vector<const void *>, bool, bool>, Count> counts;
};

} // namespace mlir::loopy

#endif
