// Tells when a tile lies wholly inside its domain, and so needs no guards.

#ifndef LOOPY_LIB_CODEGEN_FULLTILES_H
#define LOOPY_LIB_CODEGEN_FULLTILES_H

#include "LoopRange.h"
#include "LoopyDialect/Analysis/Grid.h"

namespace mlir::loopy {

class FullTiles {
public:
  /// With `countLocalAxes`, a tile may be spanned by work-items alone.
  FullTiles(KernelSets &sets, bool countLocalAxes)
      : sets(sets), countLocalAxes(countLocalAxes) {}

  /// A convex condition under which the inames that are not yet `bound` run
  /// over their whole constant ranges in `domains`, as far as that depends on
  /// `tileInames`. It is the same for all work-items of a group. Null if
  /// `known` decides it.
  isl::Set findCondition(ArrayRef<isl::Set> domains, ValueRange tileInames,
                         const DenseSet<Value> &bound, const isl::Set &known);

  /// The groups that are in no slab of a group iname, or null if none has any.
  isl::Set findBulk(const Grid &grid);

  /// How many values an iname takes, if it has constant bounds.
  std::optional<int64_t> countValues(Value iname);
  /// Its first and last value, if they are small constants.
  using Range = std::optional<std::pair<int64_t, int64_t>>;
  Range rangeOf(Value iname);

private:
  /// The least value that `slack` takes in a tile, or null if it cuts none.
  isl::PwAff leastInTile(const isl::Aff &slack, ValueRange tileInames,
                         const DenseSet<Value> &bound);

  KernelSets &sets;
  bool countLocalAxes;
  DenseMap<Value, Range> ranges;
};

} // namespace mlir::loopy

#endif
