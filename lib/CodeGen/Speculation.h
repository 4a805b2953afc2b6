// Lets a register tile at the domain's edge compute all of its elements, as a
// full tile does. The ones beyond the edge are garbage that nothing reads.

#ifndef LOOPY_LIB_CODEGEN_SPECULATION_H
#define LOOPY_LIB_CODEGEN_SPECULATION_H

#include "FullTiles.h"
#include "LoopyDialect/Analysis/Accesses.h"

namespace mlir::loopy {

class Speculation {
public:
  Speculation(KernelSets &sets, FullTiles &tiles) : sets(sets), tiles(tiles) {}

  /// A superset of `points`, without the constraints that cut a group's tile.
  isl::Set widen(const isl::Set &points) { return lookUp(points).wide; }

  /// Whether running `instruction` on its widened domain saves guards in
  /// unrolled code and changes no result.
  bool isHarmless(InstructionOp instruction);

private:
  struct Widening {
    isl::Set exact, wide;
    bool cutsUnrolled = false;
  };

  const Widening &lookUp(const isl::Set &points);
  /// Whether the instances `extra` of `write` store what nothing reads.
  bool isUnread(const Access &write, const isl::Set &extra);

  KernelSets &sets;
  FullTiles &tiles;
  DenseMap<isl_set *, Widening> widenings;
};

} // namespace mlir::loopy

#endif
