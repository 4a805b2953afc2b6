// The stages of --auto-schedule, in their order.

#ifndef LOOPY_LIB_SCHEDULER_STAGES_H
#define LOOPY_LIB_SCHEDULER_STAGES_H

#include "Nest.h"

namespace mlir::loopy {

/// How much a schedule attempts. Each falls back on the next.
enum class Effort { Full, Plain };

/// Removes calls, rules and tags that are no choice of the author's.
bool normalize(Script &script);

/// Turns running totals and triangular reductions into scans.
void findScans(Script &script);

/// Computes cheap temporaries where they are read, and turns updates into
/// reductions.
void inlineProducers(Script &script);

/// Frees the loops in which only scattered stores may meet.
void claimScatters(Script &script);
/// Joins nests that run over the same data.
void fuseNests(Script &script);

/// Gives each nest its launches, and maps it to their grids.
bool formLaunches(Script &script, Effort effort);

/// Whether `nest` is worth a parallel launch.
bool isWide(const Machine &machine, const Nest &nest);

/// The lengths of `loop` up to which `nest` has templates of their own.
struct Cases {
  const Loop *loop = nullptr;
  SmallVector<int64_t> lengths;
};
Cases findCases(Script &script, const Nest &nest);

/// The reduction of `nest` whose terms should be shared out among groups, and
/// how many each takes.
struct Sharing {
  const Loop *loop = nullptr;
  int64_t length = 0;
  /// If set, there are at most so many parts, which take such lengths in turn.
  int64_t most = 0;
};
Sharing findSharing(Script &script, const Nest &nest);

/// The loop of `nest` along which a scan is worth running in parallel, if any.
const Loop *findParallelScan(const Machine &machine, const Nest &nest);

/// Whether a target and a chip, which may be empty, have matrix units.
bool hasMatrixUnits(StringRef target, StringRef chip);

/// Each applies the template that fits, if it can.
bool mapScan(Script &script, const Nest &nest);
bool mapAtomics(Script &script, const Nest &nest);
bool mapToMatrixUnits(Script &script, const Nest &nest);
bool mapProduct(Script &script, const Nest &nest);
bool mapToGpu(Script &script, const Nest &nest);
bool mapToCpu(Script &script, const Nest &nest);
bool mapPlainly(Script &script, const Nest &nest);

/// A sum over `depth` in which the rows and the columns have operands of their
/// own.
struct Product {
  const Loop *rows, *columns, *depth;
  SmallVector<const Traffic *> ofRows, ofColumns;
};
std::optional<Product> findProduct(const Nest &nest);

} // namespace mlir::loopy

#endif
