// Maps nests to a CPU: groups go to threads, and work-items to vector lanes.

#include "Stages.h"
#include "Tiling.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::loopy {

/// The lanes of a few registers.
static int64_t countLanes(Script &script, const Nest &nest) {
  return script.choose("registers", {4, 2}) * script.machine.vectorBytes /
         std::max<int64_t>(nest.getElementBytes(), 4);
}

static void unrollShort(Tiling &tiling, const Nest &nest) {
  int64_t copies = 1;
  for (const Loop &loop : llvm::reverse(nest.loops))
    if (!loop.isCommon && loop.isReduced && loop.isParallel && loop.bound &&
        (copies *= *loop.bound) <= 27 && nest.operations <= heavyBody)
      tiling.tag(loop.name, "unr");
}

/// Lanes that start in different rounds would not read adjacent elements.
static Loop startAtZero(Script &script, Loop loop) {
  std::string name = script.freshName(loop.name + "_shifted");
  if (loop.first &&
      script.run(
          "map-domain",
          {{"transform-map", llvm::formatv("{{[{0}] -> [{1}]: {1} + {2} = {0}}",
                                           loop.name, name, loop.first)
                                 .str()}},
          "The lanes start together."))
    loop.name = name;
  return loop;
}

/// Threads take rows, and the lanes run along each.
static bool mapRows(Script &script, const Nest &nest) {
  SmallVector<const Loop *> grid = nest.getGridLoops(),
                            inner = nest.getInnerLanes(17);
  bool hasLanes =
      !inner.empty() && !inner[0]->isRagged && nest.operations <= heavyBody;
  Tiling tiling(script,
                "Threads take whole rows, and vector lanes run along them.");
  if (hasLanes && !nest.scratch.empty())
    tiling.run("set-temporary-address-space",
               {{"temp-var-names", nest.scratch}, {"address-space", "local"}});
  Names outside;
  if (hasLanes) {
    int64_t lanes =
        powerOfTwo(inner[0]->length / 16, 8, countLanes(script, nest));
    for (const Loop *loop : inner)
      tiling.cut(startAtZero(script, *loop), {{lanes, "l.0"}});
    for (auto [position, id] : llvm::enumerate(nest.ids))
      if (llvm::none_of(inner, [&, position = position](const Loop *loop) {
            return loop->users[position];
          }))
        outside.push_back(id);
  }
  for (const Loop *loop : grid)
    tiling.spread(*loop);
  return tiling.finish() &&
         (outside.empty() ||
          script.run("mark-partial", {{"within", matching(outside)}},
                     "What is outside the lanes runs in each of them, and "
                     "stores once."));
}

/// A strip of results stays in the cache while the terms stream past it.
static bool mapColumns(Script &script, const Nest &nest, const Loop &terms) {
  SmallVector<const Loop *> grid = nest.getGridLoops();
  const Loop &x = *grid[0];
  bool streams = !nest.isAllPairs(&terms);
  Tiling tiling(script, "Vector lanes take neighbouring results along '" +
                            x.name + "'.");
  tiling.spread(
      x, {streams ? Part{script.choose("strip", {2048, 512, 4096}), "ilp.seq"}
                  : Part{countLanes(script, nest), "l.0"}});
  for (const Loop *loop : llvm::drop_begin(grid))
    tiling.spread(*loop);
  return tiling.finish();
}

/// The lanes run along the contiguous loop. Other loops are blocked if their
/// neighbours share cache lines.
static bool mapPoints(Script &script, const Nest &nest) {
  SmallVector<const Loop *> grid = nest.getGridLoops();
  const Loop &x = *grid[0];
  auto isCrossed = [&](const Loop *loop) {
    return loop != &x && llvm::any_of(nest.traffic, [&](const Traffic &entry) {
             return entry.contiguous == loop && entry.uses(&x);
           });
  };
  auto overlaps = [&](const Loop *loop) {
    return llvm::any_of(nest.traffic, [&](const Traffic &entry) {
      return llvm::is_contained(entry.overlaps, loop);
    });
  };
  bool isTurned = llvm::any_of(grid, isCrossed);
  int64_t run = isTurned ? script.choose("turned_run", {32, 16, 64})
                         : script.choose("run", {256, 1024});
  Tiling tiling(script, "Vector lanes take neighbouring elements along '" +
                            x.name + "', and threads take blocks.");
  tiling.spread(x, {{run, "l.0"}});
  Names order;
  for (const Loop *loop : llvm::drop_begin(grid)) {
    int64_t block = isCrossed(loop)
                        ? script.choose("turned_block", {64, 16, 32})
                    : grid.size() > 2 && overlaps(loop)
                        ? script.choose("stencil_block", {16, 8, 32})
                        : 1;
    if (block == 1 || order.size() == 2)
      tiling.spread(*loop);
    else
      order.push_back(
          tiling
              .spread(*loop, {{block, "l." + std::to_string(order.size() + 1)}})
              .inner[0]);
  }
  unrollShort(tiling, nest);
  return tiling.finish();
}

bool mapToCpu(Script &script, const Nest &nest) {
  SmallVector<const Loop *> grid = nest.getGridLoops(),
                            inner = nest.getInnerLanes(33);
  if (grid.empty() || nest.runsAlongRows())
    return mapRows(script, nest);
  if (nest.operations > heavyBody || !nest.scratch.empty())
    return false;
  return inner.empty() || inner[0]->isRagged
             ? mapPoints(script, nest)
             : mapColumns(script, nest, *inner[0]);
}

} // namespace mlir::loopy
