// Decides which nests get versions, and which reductions are shared among
// groups.

#include "Stages.h"

namespace mlir::loopy {

/// The lane loop of `nest`, if it is a reduction or a row.
static const Loop *findLongLoop(const Nest &nest) {
  SmallVector<const Loop *> inner = nest.getInnerLanes(33);
  if (inner.empty() || inner[0]->isRagged || findProduct(nest) ||
      nest.operations > heavyBody)
    return nullptr;
  return inner[0];
}

/// Whether all that is long in `nest` is one reduction, which can be staged.
static bool isOneReduction(const Nest &nest, const Loop *loop) {
  return loop->isReduced && nest.scratch.empty() &&
         nest.getInnerLanes(33).size() == 1;
}

Cases findCases(Script &script, const Nest &nest) {
  const Loop *loop = findLongLoop(nest);
  if (!loop || nest.getGridLoops().empty() ||
      !script.choose("versions", {1, 0}))
    return {};
  bool canShare = isOneReduction(nest, loop);
  if (!script.machine.isGpu)
    return nest.runsAlongRows() && !loop->isKnown ? Cases{loop, {16, 256}}
                                                  : Cases();
  // The parts of all pairs would outgrow the operands, so only few targets
  // share.
  if (const Loop *targets = nest.getGridLoops()[0];
      !nest.runsAlongRows() && nest.isAllPairs(loop))
    return canShare && !targets->bound &&
                   (!targets->isKnown || targets->length <= 131072)
               ? Cases{targets, {131072}}
               : Cases();
  if (loop->isKnown)
    return {};
  if (!nest.runsAlongRows())
    return {loop, {32}};
  return canShare ? Cases{loop, {64, 1024, 65536}} : Cases{loop, {64, 1024}};
}

Sharing findSharing(Script &script, const Nest &nest) {
  const Loop *loop = findLongLoop(nest);
  if (!loop || !isOneReduction(nest, loop))
    return {};
  const Machine &machine = script.machine;
  SmallVector<const Loop *> grid = nest.getGridLoops();
  bool isWidthKnown =
      llvm::all_of(grid, [](const Loop *each) { return each->isKnown; });
  bool isRow = grid.empty() || nest.runsAlongRows();
  double enough = !machine.isGpu ? 64 * (isRow ? 1 : 512)
                                 : double(machine.units) * (isRow ? 16 : 2048);
  if (isWidthKnown && nest.getWidth() >= enough)
    return {};

  // Of several reduced loops, the outermost may have parts enough.
  for (const Loop &other : nest.loops)
    if (other.isReduced && other.isParallel && &other != loop &&
        other.users == loop->users && other.length >= 64 && !other.isRagged)
      return {&other, isRow ? 1 : 16};
  int64_t length = 0, most = 0;
  if (isRow)
    length =
        machine.isGpu ? script.choose("row_part", {16384, 8192, 32768}) : 65536;
  else if (!nest.isAllPairs(loop))
    length =
        machine.isGpu ? script.choose("column_part", {2048, 512, 1024}) : 512;
  else if (machine.isGpu &&
           llvm::all_of(grid, [](const Loop *each) { return each->bound; }))
    std::tie(length, most) =
        std::pair(script.choose("pair_part", {512, 1024, 2048}), 128);
  bool isShort =
      loop->isKnown &&
      loop->length <= double((isRow && !grid.empty() ? 4 : 1) * length);
  // Rows of an unknown length are left whole on a CPU, where few fill all
  // cores.
  return !length || isShort || (isRow && !machine.isGpu && !isWidthKnown)
             ? Sharing()
             : Sharing{loop, length, most};
}

} // namespace mlir::loopy
