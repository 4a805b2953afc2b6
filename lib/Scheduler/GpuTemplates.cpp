// Maps nests to a GPU: points, stencils, transposes, rows and columns.

#include "Stages.h"
#include "Tiling.h"

namespace mlir::loopy {

/// A reduction up to this length is left to one work-item.
static constexpr int64_t shortSum = 32;

static int64_t chooseGroup(Script &script) {
  return std::min(script.choose("group", {256, 128, 512}),
                  script.machine.groupSize);
}

/// How many neighbours along `loop` one access can take.
static int64_t vectorLength(Script &script, const Nest &nest,
                            const Loop *loop) {
  auto isStream = [&](const Traffic &entry) {
    return !entry.uses(loop) ||
           (entry.contiguous == loop && !entry.isIndirect && !entry.isAtomic &&
            entry.axes.back() == loop);
  };
  auto isChunked = [&](const Traffic &entry) {
    return isStream(entry) || (entry.contiguous == loop && !entry.axes.back() &&
                               !entry.isIndirect);
  };
  if (loop->isRagged || nest.operations > heavyBody || !nest.scratch.empty() ||
      !llvm::all_of(nest.traffic, isChunked))
    return 1;
  int64_t length = std::clamp<int64_t>(
      script.choose("vector", {script.machine.vectorBytes, 4, 8}) /
          nest.getElementBytes(),
      1, 8);
  return loop->length < double(16 * length) ? 1 : length;
}

/// Unrolls the short inner loops of `nest`, and the innermost long ones in
/// part.
static void unrollInner(Script &script, Tiling &tiling, const Nest &nest,
                        ArrayRef<const Loop *> taken = {}) {
  if (nest.operations > heavyBody)
    return;
  SmallVector<int64_t> copies(nest.ids.size(), 1);
  for (const Loop &loop : llvm::reverse(nest.loops)) {
    if (loop.isCommon || !loop.isParallel || loop.isRagged ||
        llvm::is_contained(taken, &loop))
      continue;
    int64_t inside = 1;
    for (unsigned user : loop.users.set_bits())
      inside = std::max(inside, copies[user]);
    int64_t length = loop.bound && *loop.bound * inside <= shortSum
                         ? *loop.bound
                     : inside == 1 ? script.choose("unroll", {4, 1, 8})
                                   : 1;
    if (length > 1)
      tiling.cut(loop, {{length, "unr"}});
    for (unsigned user : loop.users.set_bits())
      copies[user] = loop.isAtMost(length) ? inside * length : shortSum;
  }
}

/// Spreads `loops` over the local axes from `axis` on, until `items` work-items
/// are used, and over groups.
static void spreadRest(Tiling &tiling, ArrayRef<const Loop *> loops,
                       unsigned axis, int64_t items) {
  for (const Loop *loop : loops) {
    int64_t lanes = loop->isAtMost(items) ? *loop->bound : items;
    if (lanes < 2 || axis > 2 || (axis == 2 && lanes > 64)) {
      tiling.spread(*loop);
      continue;
    }
    tiling.spread(*loop, {{lanes, "l." + std::to_string(axis++)}});
    items /= lanes;
  }
}

/// Lets the instructions outside some local axis run beside those within it.
static bool finishWithLanes(Script &script, Tiling &tiling, const Nest &nest,
                            ArrayRef<const Loop *> lanes) {
  if (!tiling.finish())
    return false;
  Names outside;
  for (auto [position, id] : llvm::enumerate(nest.ids))
    if (llvm::none_of(lanes, [&, position = position](const Loop *loop) {
          return loop->users[position];
        }))
      outside.push_back(id);
  return outside.empty() ||
         script.run("mark-partial", {{"within", matching(outside)}},
                    "What is outside the lanes runs in each of them, and "
                    "stores once.");
}

/// A work-item for each point, or for a few neighbours.
static bool mapPoints(Script &script, const Nest &nest) {
  SmallVector<const Loop *> grid = nest.getGridLoops();
  const Loop &x = *grid[0];
  bool isHeavy = nest.operations > heavyBody || !nest.scratch.empty();
  int64_t group = isHeavy ? script.choose("heavy_group", {64, 32, 128})
                          : chooseGroup(script);
  bool isFlat = llvm::all_of(nest.loops, [](const Loop &loop) {
    return loop.isOnGrid() || loop.isAtMost(shortSum);
  });
  int64_t vector = isFlat ? vectorLength(script, nest, &x) : 1;
  double others = nest.getWidth() / x.length;
  int64_t lanes =
      x.isAtMost(group) && vector == 1
          ? *x.bound
          : powerOfTwo(x.length / double(vector), 8,
                       std::max<int64_t>(others >= 4 ? group / 4 : group, 8));
  Tiling tiling(script,
                "Neighbouring work-items take neighbouring elements along '" +
                    x.name + "'.");
  tiling.spread(x, {{vector, "unr"}, {lanes, "l.0"}});
  spreadRest(tiling, ArrayRef(grid).drop_front(), 1, group / lanes);
  unrollInner(script, tiling, nest);
  return tiling.finish();
}

/// A work-item keeps a column of points, whose reads overlap, in registers.
static bool mapStencil(Script &script, const Nest &nest) {
  SmallVector<const Loop *> grid = nest.getGridLoops();
  auto overlaps = [&](const Loop *loop) {
    return loop->length >= 16 &&
           llvm::any_of(nest.traffic, [&](const Traffic &entry) {
             return llvm::is_contained(entry.overlaps, loop);
           });
  };
  auto slowest = llvm::find_if(llvm::reverse(grid), overlaps);
  if (slowest == grid.rend() || *slowest == grid[0] || grid[0]->length < 32 ||
      nest.operations > heavyBody || !nest.scratch.empty() ||
      !nest.getInnerLanes(shortSum + 1).empty())
    return false;
  const Loop &x = *grid[0], &z = **slowest;
  llvm::erase(grid, &z);
  bool isFlat = grid.size() == 1;
  int64_t group = chooseGroup(script);
  int64_t vector = script.choose(
      "stencil_vector", {nest.getElementBytes() <= 4 ? 4 : 1, 1, 2, 4});
  int64_t lanes =
      script.choose("stencil_lanes", {isFlat ? 64 : 32, 16, 32, 64, 128});
  int64_t column =
      script.choose("stencil_column", {isFlat && vector > 1 ? 8 : 4, 2, 4, 8});
  Tiling tiling(script, "Each work-item takes several points along '" + z.name +
                            "', and reads once what they have in common.");
  Parts along = tiling.spread(x, {{vector, "unr"}, {lanes, "l.0"}});
  spreadRest(tiling, ArrayRef(grid).drop_front(), 1, group / lanes);
  Parts down =
      isFlat ? tiling.spread(z, {{column, "unr"},
                                 {std::max<int64_t>(group / lanes, 1), "l.1"}})
             : tiling.spread(z, {{column, "unr"}});
  tiling.prioritize({down.inner[0], along.inner[0]});
  unrollInner(script, tiling, nest);
  return tiling.finish();
}

/// Arrays that are contiguous along another loop than the stores pass through a
/// local tile.
static bool mapTranspose(Script &script, const Nest &nest) {
  const auto *store = llvm::find_if(nest.traffic, [](const Traffic &entry) {
    return entry.isWrite && entry.contiguous;
  });
  if (store == nest.traffic.end() ||
      !llvm::all_of(nest.loops,
                    [](const Loop &loop) { return loop.isOnGrid(); }))
    return false;
  const Loop *x = store->contiguous, *y = nullptr;
  SmallVector<const Traffic *> crossed;
  for (const Traffic &entry : nest.traffic)
    if (!entry.isChanged && !entry.isIndirect && entry.contiguous &&
        entry.contiguous != x && entry.uses(x) &&
        (!y || y == entry.contiguous) && llvm::is_contained(entry.axes, x) &&
        entry.axes.back() == entry.contiguous &&
        llvm::count_if(nest.traffic, [&](const Traffic &other) {
          return other.array == entry.array;
        }) == 1) {
      y = entry.contiguous;
      crossed.push_back(&entry);
    }
  if (!y || x->length < 16 || y->length < 16)
    return false;
  int64_t side = script.choose(
      "transpose_tile",
      {nest.getElementBytes() * int64_t(crossed.size()) <= 4 ? 64 : 32, 32,
       64});
  int64_t rows = std::max<int64_t>(chooseGroup(script) / 32, 1);
  Tiling tiling(script, "Some arrays are contiguous along '" + x->name +
                            "' and others along '" + y->name +
                            "', so a local tile turns them.");
  Parts across = tiling.spread(*x, {{side, ""}}),
        down = tiling.spread(*y, {{side, ""}});
  Names outer = {across.outer, down.outer};
  for (const Loop *loop : nest.getGridLoops())
    if (loop != x && loop != y)
      outer.push_back(tiling.spread(*loop).outer);
  llvm::append_range(outer, nest.hostLoops);
  llvm::erase(outer, "");
  auto cutTile = [&](StringRef fast, StringRef slow) {
    tiling.tag(tiling.cut(fixedLoop(fast, side), {{32, "l.0"}}).outer, "unr");
    tiling.tag(tiling.cut(fixedLoop(slow, side), {{rows, "l.1"}}).outer, "unr");
  };
  for (const Traffic *entry : crossed) {
    Names axes = {script.freshName(entry->array + "_row"),
                  script.freshName(entry->array + "_column")};
    tiling.run("add-prefetch",
               {{"var-name", entry->array},
                {"sweep-inames", Names{across.inner[0], down.inner[0]}},
                {"fetch-outer-inames", outer},
                {"dim-arg-names", axes},
                {"default-tag", "for"},
                {"temporary-address-space", "local"},
                {"within", matching(nest.ids)}});
    cutTile(axes[1], axes[0]);
  }
  cutTile(across.inner[0], down.inner[0]);
  return tiling.finish();
}

/// The work-items of a group, or some of them, take one row together.
static bool mapRows(Script &script, const Nest &nest) {
  SmallVector<const Loop *> grid = nest.getGridLoops(),
                            inner = nest.getInnerLanes(4);
  if (inner.empty())
    return false;
  const Loop &row = *inner[0];
  int64_t vector = vectorLength(script, nest, &row);
  int64_t most = grid.empty() ? script.machine.groupSize : chooseGroup(script);
  int64_t depth =
      row.isRagged
          ? script.choose("ragged_terms", {4, 2, 8})
          : script.choose("row_terms", {row.isAtMost(1024) ? 2 : 4, 2, 4});
  int64_t lanes =
      powerOfTwo(row.length / double(grid.empty() ? vector : vector * depth),
                 nest.scratch.empty() ? 4 : 32, most);
  Tiling tiling(script, std::to_string(lanes) +
                            " work-items share each row along '" + row.name +
                            "', which is contiguous.");
  if (!nest.scratch.empty())
    tiling.run("set-temporary-address-space",
               {{"temp-var-names", nest.scratch}, {"address-space", "local"}});
  for (const Loop *loop : inner) {
    bool isUnrolled = !loop->isRagged && nest.operations <= heavyBody &&
                      loop->length > double(lanes * vector);
    tiling.cut(
        *loop,
        {{loop->weight > 0 && loop->length >= double(lanes * vector) ? vector
                                                                     : 1,
          "unr"},
         {lanes, "l.0"},
         {isUnrolled ? depth : 1, "unr"}});
  }
  spreadRest(tiling, grid, 1,
             nest.scratch.empty() && lanes <= 32
                 ? script.choose("row_group", {256, 64, 128}) / lanes
                 : 1);
  return finishWithLanes(script, tiling, nest, inner);
}

/// Work-items take neighbouring results, and several of them the terms of each.
static bool mapColumns(Script &script, const Nest &nest) {
  SmallVector<const Loop *> grid = nest.getGridLoops(),
                            inner = nest.getInnerLanes(shortSum + 1);
  if (inner.empty() || inner[0]->isRagged || !nest.scratch.empty() ||
      nest.operations > heavyBody)
    return false;
  const Loop &x = *grid[0];
  if (nest.isAllPairs(inner[0])) {
    Tiling tiling(script, "Each work-item takes several values of '" + x.name +
                              "', which share what they read along '" +
                              inner[0]->name + "'.");
    int64_t lanes =
        powerOfTwo(x.length, 32, script.choose("pair_group", {128, 64, 256}));
    tiling.spread(
        x, {{lanes, "l.0"},
            {x.length >= 1024 ? script.choose("pair_copies", {4, 1, 2}) : 1,
             "ilp"}});
    spreadRest(tiling, ArrayRef(grid).drop_front(), 1, 1);
    unrollInner(script, tiling, nest);
    return tiling.finish();
  }
  int64_t lanes =
      x.isAtMost(64) ? *x.bound : script.choose("column_lanes", {32, 64});
  int64_t most =
      inner[0]->isKnown ? chooseGroup(script) : script.machine.groupSize;
  int64_t sharers = powerOfTwo(
      inner[0]->length / 16, 2,
      int64_t(llvm::bit_floor(uint64_t(std::max<int64_t>(most / lanes, 2)))));
  Tiling tiling(script, "Work-items take neighbouring results along '" +
                            x.name + "', and " + std::to_string(sharers) +
                            " of them share each.");
  tiling.spread(x, {{lanes, "l.0"}});
  spreadRest(tiling, ArrayRef(grid).drop_front(), 2, 1);
  for (const Loop *loop : inner)
    tiling.cut(*loop, {{sharers, "l.1"},
                       {script.choose("column_terms", {8, 4, 16}), "unr"}});
  return finishWithLanes(script, tiling, nest, inner);
}

/// Whether the parallel loops inside a point hold its work, as in an element
/// kernel, or the grid alone would leave the device idle.
static bool needsInnerLanes(const Machine &machine, const Nest &nest) {
  return nest.getGridLoops().empty() ||
         (nest.runsAlongRows() && nest.operations <= 10 * heavyBody) ||
         (nest.getWidth() < double(machine.units) &&
          !nest.getInnerLanes(shortSum).empty());
}

bool mapToGpu(Script &script, const Nest &nest) {
  auto attempt = [&](bool (*map)(Script &, const Nest &)) {
    return script.attempt([&] { return map(script, nest); });
  };
  bool isColumn = !nest.getGridLoops().empty() && !nest.runsAlongRows() &&
                  nest.getGridLoops()[0]->length >= 8;
  if (needsInnerLanes(script.machine, nest) && !isColumn && attempt(mapRows))
    return true;
  return !nest.getGridLoops().empty() &&
         (attempt(mapTranspose) || attempt(mapStencil) || attempt(mapColumns) ||
          attempt(mapPoints));
}

bool mapPlainly(Script &script, const Nest &nest) {
  SmallVector<const Loop *> grid = nest.getGridLoops();
  if (grid.empty())
    return false;
  const Loop &loop = **llvm::max_element(
      grid, [](const Loop *a, const Loop *b) { return a->length < b->length; });
  std::string reason = "The iterations of '" + loop.name + "' are independent.";
  if (!script.machine.isGpu)
    return script.run("tag-inames", {{"tags", loop.name + ":g.0"}}, reason);
  return script.run(
      "split-iname",
      {{"iname", loop.name},
       {"inner-length", script.choose("heavy_group", {64, 32, 128})},
       {"outer-tag", "g.0"},
       {"inner-tag", "l.0"}},
      reason);
}

} // namespace mlir::loopy
