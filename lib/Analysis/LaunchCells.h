// The cells of a private or local storage that one launch reads and writes.

#ifndef LOOPY_LIB_ANALYSIS_LAUNCHCELLS_H
#define LOOPY_LIB_ANALYSIS_LAUNCHCELLS_H

#include "LoopyDialect/Analysis/AccessTables.h"
#include "LoopyDialect/Analysis/Grid.h"
#include "LoopyDialect/Analysis/LoopNesting.h"

namespace mlir::loopy {

/// A cell is an element of one copy of a storage. In a set of cells the element
/// gives the dimensions, and the copy's hardware indices are parameters.
class LaunchCells {
public:
  /// `accesses` are those of the grid's launch to one storage. With `inBytes`,
  /// elements are byte offsets, which differently shaped accesses agree on.
  LaunchCells(KernelSets &sets, LoopNesting &nesting, const Grid &grid,
              ArrayRef<const Access *> accesses, bool inBytes);

  /// A read of cells that the launch may not have written before.
  struct ExposedRead {
    const Access *access;
    isl::Set cells;
    /// Those of them that it cannot have written.
    isl::Set certainCells;
    bool isExact;
  };
  SmallVector<ExposedRead, 0> findExposedReads();

  /// Whether the launch may write one of `cells`.
  bool mayWrite(const isl::Set &cells);
  /// Whether each run of the launch writes all of `cells`.
  bool overwrites(const isl::Set &cells);
  /// Takes all that the launch may write out of `cells`.
  isl::Set withoutWritten(isl::Set cells);
  /// Whether the launch may write the element of one of `cells` to any copy,
  /// along the axes that `read` has.
  bool mayWriteElsewhere(const isl::Set &cells, const ExposedRead &read);

private:
  /// The cells of each instance, whose inames are parameters too.
  Estimate cellsOf(const Access &access);
  isl::Set toElements(const Access &access, const isl::Set &subscripts);
  bool plainlyCovers(const Access &write, const Access &read);
  bool happensWith(const Access &write, const Access &read);
  ExposedRead expose(const Access &read);

  KernelSets &sets;
  LoopNesting &nesting;
  const Grid &grid;
  ArrayRef<const Access *> accesses;
  bool inBytes;
  AccessIndex writes;
  DenseMap<const Access *, Estimate> knownCells;
};

} // namespace mlir::loopy

#endif
