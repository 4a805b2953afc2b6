// Writes statistics for people and for programs.

#ifndef LOOPYDIALECT_ANALYSIS_STATISTICS_REPORT_H
#define LOOPYDIALECT_ANALYSIS_STATISTICS_REPORT_H

#include "LoopyDialect/Analysis/Machine.h"
#include "LoopyDialect/Analysis/Statistics/KernelStatistics.h"

namespace mlir::loopy {

/// `ops`, `memory`, `sync` and `footprint`, in the order of `TableKind`.
ArrayRef<StringRef> getTableNames();

/// The headline figures of a kernel.
struct StatisticsSummary {
  explicit StatisticsSummary(const KernelStatistics &statistics);

  Count flops;
  /// The bytes of all global loads and stores, and of the global footprints.
  Count bytesAccessed, bytesTouched;
};

struct ReportOptions {
  /// Values for the parameters, which turn formulas into numbers.
  Bindings parameters;
  /// A table that has any of these fields is grouped by them.
  SmallVector<Field> groupBy;
  /// The tables to list.
  SmallVector<TableKind> tables = {TableKind::Operations, TableKind::Accesses,
                                   TableKind::Synchronization,
                                   TableKind::Footprints};
  bool listsLaunches = true;
  /// The chip to predict the time of each launch for.
  std::optional<Machine> machine;

  /// The launches of `statistics` that run for the parameters, with their
  /// numbers.
  SmallVector<std::pair<size_t, const LaunchStatistics *>>
  selectLaunches(const KernelStatistics &statistics) const;
  /// By the roofline model. Nothing without a machine, or if a count has no
  /// value.
  std::optional<double> predictSeconds(const LaunchStatistics &launch) const;

  /// The tables of `statistics` as they are to be listed.
  std::map<TableKind, CountTable>
  arrange(const KernelStatistics &statistics) const;
};

/// A summary of each kernel with its slow accesses, and then its tables.
void printStatisticsAsText(ArrayRef<KernelStatistics> kernels,
                           const ReportOptions &options, raw_ostream &os);

/// The same as one JSON object. Counts are integers of any size.
void printStatisticsAsJSON(ArrayRef<KernelStatistics> kernels,
                           const ReportOptions &options, raw_ostream &os);

/// Where `sources` are, as `a.knl:7-9,12`.
std::string describeLines(ArrayRef<Location> sources);

/// Whether the rows of a table have sizes in bytes.
inline bool hasBytes(TableKind kind) {
  return kind == TableKind::Accesses || kind == TableKind::Footprints;
}

} // namespace mlir::loopy

#endif
