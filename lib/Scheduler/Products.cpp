// Maps sums of products to tiles in registers.

#include "Stages.h"
#include "Tiling.h"

namespace mlir::loopy {

std::optional<Product> findProduct(const Nest &nest) {
  SmallVector<const Loop *> grid = nest.getGridLoops();
  if (grid.size() < 2 || !nest.scratch.empty() || nest.operations > heavyBody)
    return std::nullopt;
  // The stores decide which loop the lanes follow.
  for (const Traffic &entry : nest.traffic)
    if (entry.isWrite && llvm::is_contained(grid, entry.contiguous)) {
      auto *columns = llvm::find(grid, entry.contiguous);
      std::rotate(grid.begin(), columns, columns + 1);
      break;
    }
  double terms = 1;
  for (const Loop &loop : nest.loops) {
    if (!loop.isOnGrid() &&
        (!loop.isReduced || !loop.isParallel || loop.isRagged))
      return std::nullopt;
    terms *= loop.isReduced ? loop.length : 1;
  }
  // So few tiles would leave a GPU idle, while it can share out long sums.
  if (nest.isForGpu && terms >= 1024 && nest.getWidth() <= 16384 &&
      llvm::all_of(nest.loops, [](const Loop &loop) { return loop.isKnown; }))
    return std::nullopt;
  std::optional<Product> best;
  for (const Loop &depth : nest.loops)
    for (const Loop *rows : llvm::drop_begin(grid)) {
      Product product = {rows, grid[0], &depth, {}, {}};
      bool isStreamed = false;
      for (const Traffic &entry : nest.traffic) {
        if (!entry.uses(&depth))
          continue;
        isStreamed |= entry.uses(rows) && entry.uses(grid[0]);
        if (entry.uses(rows) != entry.uses(grid[0]))
          (entry.uses(rows) ? product.ofRows : product.ofColumns)
              .push_back(&entry);
      }
      if (depth.isReduced && terms >= 8 && rows->length >= 4 &&
          grid[0]->length >= 8 && !isStreamed && !product.ofRows.empty() &&
          !product.ofColumns.empty() &&
          (!best || std::pair(depth.length, rows->length) >
                        std::pair(best->depth->length, best->rows->length)))
        best = product;
    }
  return best;
}

/// Leaves only the deepest loop around the products, and takes out of it what
/// does not vary there.
static void factor(Script &script, const Nest &nest, const Product &product) {
  bool isWorthIt = llvm::any_of(nest.traffic, [&](const Traffic &entry) {
    return !entry.uses(product.depth) &&
           llvm::any_of(entry.loops,
                        [](const Loop *loop) { return loop->isReduced; });
  });
  StringRef reason =
      "A factor that is the same for all terms is multiplied once.";
  script.attempt([&] {
    return (!isWorthIt ||
            script.run("split-reduction-inward",
                       {{"inames", product.depth->name}}, reason)) &&
           script.run("factor-reductions", {{"within", matching(nest.ids)}},
                      reason);
  });
}

namespace {
/// How one side of the result is cut: so many work-items with so many values
/// each.
struct Side {
  int64_t lanes, copies;

  int64_t getLength() const { return lanes * copies; }
};
} // namespace

/// A side of about `wanted` that wastes little on a short `loop`.
static Side fitSide(const Loop &loop, Side wanted) {
  if (!loop.isKnown || loop.length >= double(2 * wanted.getLength()))
    return wanted;
  auto length = int64_t(loop.length);
  Side best = wanted;
  auto cost = [&](Side side) {
    // A tile that overhangs has guards in its innermost loop.
    return double(llvm::alignTo(length, side.getLength())) *
           (length % side.getLength() ? 1.3 : 1) *
           (1 + 1.5 / double(side.copies)) *
           (1 + 4.0 / double(side.getLength()));
  };
  for (int64_t copies = 1; copies <= wanted.copies + 2 && copies <= 8; ++copies)
    for (int64_t lanes = 1; lanes <= wanted.lanes; ++lanes)
      if (cost({lanes, copies}) < cost(best))
        best = {lanes, copies};
  return best;
}

/// If the tile of `entry` that some loops sweep is a box that a prefetch can
/// hold, the loop along each axis of the array, or null for none.
static std::optional<SmallVector<const Loop *>>
findBox(const Nest &nest, const Traffic &entry,
        function_ref<bool(const Loop *)> isSwept) {
  if (entry.isChanged || entry.isIndirect ||
      llvm::count_if(nest.traffic, [&](const Traffic &other) {
        return other.array == entry.array;
      }) != 1)
    return std::nullopt;
  SmallVector<const Loop *> axes;
  for (ArrayRef<const Loop *> terms : entry.terms) {
    auto swept = llvm::filter_to_vector(
        terms, [&](const Loop *loop) { return loop && isSwept(loop); });
    if (swept.size() > 1)
      return std::nullopt;
    axes.push_back(swept.empty() ? nullptr : swept[0]);
  }
  if (llvm::any_of(entry.loops, [&](const Loop *loop) {
        return isSwept(loop) && llvm::count(axes, loop) != 1;
      }))
    return std::nullopt;
  return axes;
}

namespace {
/// A group keeps tiles of the operands in local memory, and each work-item a
/// tile of the result in registers.
class GpuProduct {
public:
  GpuProduct(Script &script, const Nest &nest, const Product &product);
  bool run(bool isStaged);

private:
  void fetch(const Traffic &entry, ArrayRef<const Loop *> box,
             const Loop *side);
  void spreadFetch(ArrayRef<Loop> axes, int64_t vector);
  void cutSide(StringRef iname, Side side, StringRef axis);

  Script &script;
  const Nest &nest;
  const Product &product;
  Tiling tiling;
  Side rows, columns;
  /// The terms of a tile. The sum is whole if it is short.
  int64_t depth;
  bool isWhole;
  /// The iname that sweeps each loop within a tile, with its length.
  llvm::MapVector<const Loop *, Loop> swept;
  Names outer, tiles;
};
} // namespace

GpuProduct::GpuProduct(Script &script, const Nest &nest, const Product &product)
    : script(script), nest(nest), product(product),
      tiling(script, "A product of matrices: each work-item keeps a tile of "
                     "the result in registers.") {
  bool isNarrow = product.ofRows[0]->bytes <= 4 &&
                  product.ofRows.size() + product.ofColumns.size() == 2 &&
                  nest.operations <= 64 &&
                  script.machine.localBytes >= 64 << 10;
  int64_t copies = script.choose("product_copies", {isNarrow ? 8 : 4, 4, 8});
  bool isSmall = product.rows->isKnown && product.columns->isKnown &&
                 nest.getWidth() < double(script.machine.units) * 128 * 128 / 2;
  columns = fitSide(*product.columns, {16, isSmall ? 4 : copies});
  rows = fitSide(*product.rows,
                 {int64_t(llvm::bit_floor(uint64_t(256 / columns.lanes))),
                  isSmall                   ? 4
                  : columns.copies > copies ? 4
                                            : copies});
  rows.lanes =
      std::min<int64_t>(rows.lanes, script.choose("product_rows", {32, 16}));
  // Tiles of half the height may share out more evenly among multiprocessors.
  auto countRounds = [&](int64_t height) {
    double tiles = nest.getWidth() / double(height * columns.getLength());
    return std::ceil(tiles / double(script.machine.units)) * double(height);
  };
  if (int64_t height = rows.getLength();
      product.rows->isKnown && product.columns->isKnown &&
      rows.lanes * columns.lanes == 256 &&
      script.choose(
          "product_halves",
          {1.15 * countRounds(height / 2) < countRounds(height), 0, 1}))
    rows.lanes /= 2;
  double terms = 1;
  for (const Loop &loop : nest.loops)
    terms *= !loop.isReduced ? 1 : loop.bound ? double(*loop.bound) : longLoop;
  isWhole = terms <= 128;
  depth = isWhole
              ? *product.depth->bound
              : script.choose("product_depth", {isNarrow ? 32 : 16, 8, 16, 32});
}

/// `axes` are slowest first. The last goes to `l.0`, and the one before to
/// `l.1`.
void GpuProduct::spreadFetch(ArrayRef<Loop> axes, int64_t vector) {
  auto cutAxis = [&](const Loop &axis, ArrayRef<Part> parts) {
    tiling.tag(tiling.cut(axis, parts).outer, "unr");
  };
  // Short rows are taken as one run, so that neighbours read neighbours.
  if (*axes.back().bound % columns.lanes || (columns.lanes < 16 && isWhole)) {
    Loop run = fixedLoop(script.freshName(axes.back().name + "_run"), 1);
    Names names;
    for (const Loop &axis : axes) {
      names.push_back(axis.name);
      run = fixedLoop(run.name, *run.bound * *axis.bound);
    }
    tiling.run("join-inames", {{"inames", names}, {"new-iname", run.name}});
    return cutAxis(run, {{columns.lanes, "l.0"}, {rows.lanes, "l.1"}});
  }
  cutAxis(axes.back(), {{vector, "vec"}, {columns.lanes, "l.0"}});
  const Loop *longest =
      llvm::max_element(axes.drop_back(), [](const Loop &a, const Loop &b) {
        return a.length < b.length;
      });
  cutAxis(*longest, {{rows.lanes, "l.1"}});
}

void GpuProduct::fetch(const Traffic &entry, ArrayRef<const Loop *> box,
                       const Loop *side) {
  SmallVector<Loop> axes;
  Names sweep;
  for (const Loop *loop : box)
    if (auto *found = swept.find(loop); found != swept.end()) {
      axes.push_back(fixedLoop(script.freshName(entry.array + "_" + loop->name),
                               *found->second.bound));
      sweep.push_back(found->second.name);
    }
  std::string tile = script.freshName(entry.array + "_tile");
  Names names =
      llvm::map_to_vector(axes, [](const Loop &axis) { return axis.name; });
  tiling.run("add-prefetch", {{"var-name", entry.array},
                              {"sweep-inames", sweep},
                              {"fetch-outer-inames", outer},
                              {"dim-arg-names", names},
                              {"default-tag", "for"},
                              {"temporary-name", tile},
                              {"temporary-address-space", "local"},
                              {"within", matching(nest.ids)}});
  bool isAlongSide = box.back() == side;
  // Work-items read neighbours along the side, so that is the tile's fast axis.
  if (!isAlongSide && axes.size() == 2 && !isWhole)
    tiling.run("tag-array-axes",
               {{"ary-names", tile}, {"dim-tags", Names{"f", "f"}}});
  int64_t vector = script.machine.vectorBytes / entry.bytes;
  spreadFetch(axes, isAlongSide && vector > 1 && vector <= 4 &&
                            *axes.back().bound % (vector * columns.lanes) == 0
                        ? vector
                        : 1);
  tiles.push_back(tile);
}

void GpuProduct::cutSide(StringRef iname, Side side, StringRef axis) {
  int64_t vector = script.machine.vectorBytes / product.ofRows[0]->bytes;
  vector = vector <= 4 && vector > 0 && side.copies % vector == 0 && !isWhole
               ? vector
               : 1;
  Loop tile = fixedLoop(iname, side.getLength());
  tiling.tag(
      tiling.cut(tile, {{vector, "ilp"}, {side.lanes, axis.str()}}).outer,
      "ilp");
}

bool GpuProduct::run(bool isStaged) {
  Parts across = tiling.spread(*product.columns, {{columns.getLength(), ""}});
  Parts down = tiling.spread(*product.rows, {{rows.getLength(), ""}});
  auto sweep = [&](const Loop *loop, StringRef name, int64_t length) {
    swept[loop] =
        fixedLoop(name, std::min(length, loop->bound.value_or(length)));
  };
  sweep(product.columns, across.inner[0], columns.getLength());
  sweep(product.rows, down.inner[0], rows.getLength());
  outer = {across.outer, down.outer};
  llvm::append_range(outer, nest.hostLoops);
  Parts terms = tiling.cut(*product.depth, {{depth, ""}});
  sweep(product.depth, terms.inner[0], depth);
  Names steps;
  for (const Loop &loop : nest.loops)
    if (loop.isOnGrid() && !swept.contains(&loop))
      outer.push_back(tiling.spread(loop).outer);
    else if (!swept.contains(&loop) && isWhole)
      sweep(&loop, loop.name, *loop.bound);
    else if (!swept.contains(&loop))
      steps.push_back(loop.name);
  // As one loop, the steps through a window keep the pipeline full.
  if (!steps.empty() && !terms.outer.empty())
    steps.push_back(terms.outer);
  if (std::string all = script.freshName(product.depth->name + "_step");
      isStaged && steps.size() > 1 &&
      llvm::all_of(
          nest.loops,
          [](const Loop &loop) { return !loop.isReduced || loop.bound; }) &&
      script.run("join-inames", {{"inames", steps}, {"new-iname", all}},
                 "One loop goes through all tiles of the sum."))
    terms.outer = all;
  else
    llvm::append_range(outer,
                       llvm::make_filter_range(steps, [&](StringRef name) {
                         return name != terms.outer;
                       }));
  outer.push_back(terms.outer);
  llvm::erase(outer, "");

  if (isStaged) {
    double bytes = 0;
    tiling.explain(
        "The group fetches each tile of an operand once, into local memory.");
    for (auto [entries, side] :
         {std::pair(&product.ofRows, product.rows),
          std::pair(&product.ofColumns, product.columns)})
      for (const Traffic *entry : *entries) {
        double size = double(entry->bytes);
        for (const Loop *loop : entry->loops)
          size *= swept.contains(loop) ? swept[loop].length : 1;
        auto box = findBox(nest, *entry, [&](const Loop *loop) {
          return swept.contains(loop);
        });
        // A whole window would be one run, whose sets are slow to prove.
        if (!box || (isWhole && !entry->overlaps.empty()) ||
            (bytes += size) > double(script.machine.localBytes) * 0.9)
          return false;
        fetch(*entry, *box, side);
      }
    if (terms.outer.empty() ||
        2 * bytes > double(script.machine.localBytes) * 0.9)
      tiles.clear();
  }
  tiling.explain("Each work-item keeps " + std::to_string(rows.copies) +
                 " by " + std::to_string(columns.copies) +
                 " results in registers.");
  cutSide(down.inner[0], rows, "l.1");
  cutSide(across.inner[0], columns, "l.0");
  int64_t unrolled = isStaged && !isWhole
                         ? script.choose("product_unroll", {16, 8})
                         : script.choose("product_unroll", {1, 2, 4});
  tiling.cut(swept[product.depth], {{unrolled, "unr"}});
  if (!tiling.finish())
    return false;
  if (!tiles.empty() &&
      script.run("pipeline-prefetch",
                 {{"temporary-names", tiles}, {"iname", terms.outer}},
                 "The next tiles arrive while these are used.") &&
      rows.copies * columns.copies == 64)
    script.run("set-resident-groups",
               {{"count", script.choose("resident", {2, 1})}},
               "Groups share a multiprocessor, so that one computes while "
               "another waits.");
  return true;
}

/// The lanes run along a panel of columns, which stays in the cache while the
/// rows pass it a few at a time.
static bool mapToCores(Script &script, const Nest &nest, const Product &product,
                       bool isStaged) {
  int64_t lanes = script.machine.vectorBytes /
                  std::max<int64_t>(product.ofColumns[0]->bytes, 4);
  int64_t registers = script.machine.vectorBytes == 64 ? 4 : 2;
  int64_t width = product.columns->isAtMost(lanes * (registers + 1))
                      ? *product.columns->bound
                      : lanes * registers;
  Tiling tiling(script, "A product of matrices: a few rows of a panel of "
                        "columns are summed in registers.");
  Parts across = tiling.spread(*product.columns, {{width, "l.0"}});
  Parts down = tiling.spread(
      *product.rows,
      {{script.choose("product_copies", {width > lanes * registers ? 4 : 6, 4}),
        "ilp"},
       {script.choose("product_rows", {64, 32, 128}), ""}});
  Names outer = {across.outer, down.outer}, sweep = {across.inner[0]};
  llvm::append_range(outer, nest.hostLoops);
  for (const Loop &loop : nest.loops)
    if (loop.isOnGrid() && &loop != product.rows && &loop != product.columns)
      outer.push_back(tiling.spread(loop).outer);
  llvm::erase(outer, "");
  for (const Traffic *entry :
       isStaged ? product.ofColumns : SmallVector<const Traffic *>()) {
    auto box = findBox(nest, *entry, [&](const Loop *loop) {
      return loop->isReduced || loop == product.columns;
    });
    if (!box)
      return false;
    Names own = sweep, levels;
    for (const Loop *loop : *box)
      if (loop && loop->isReduced)
        own.push_back(loop->name);
    std::string panel = script.freshName(entry->array + "_panel");
    Names axes;
    int64_t level = int64_t(own.size());
    for (const Loop *loop : *box)
      if (loop) {
        axes.push_back(script.freshName(entry->array + "_" + loop->name));
        levels.push_back("N" +
                         std::to_string(loop == product.columns ? 0 : --level));
        if (loop == product.columns)
          tiling.tag(axes.back(), "l.0");
      }
    tiling.explain("The panel is packed, so that it is read in order.");
    tiling.run("add-prefetch",
               {{"var-name", entry->array},
                {"sweep-inames", own},
                {"fetch-outer-inames", outer.empty() ? Names{""} : outer},
                {"dim-arg-names", axes},
                {"default-tag", "for"},
                {"temporary-name", panel},
                {"temporary-address-space", "local"},
                {"within", matching(nest.ids)}});
    tiling.run("tag-array-axes", {{"ary-names", panel}, {"dim-tags", levels}});
  }
  return tiling.finish();
}

bool mapProduct(Script &script, const Nest &nest) {
  std::optional<Product> product = findProduct(nest);
  if (!product)
    return false;
  factor(script, nest, *product);
  return llvm::any_of(std::array{true, false}, [&](bool isStaged) {
    return script.attempt([&] {
      return script.machine.isGpu
                 ? GpuProduct(script, nest, *product).run(isStaged)
                 : mapToCores(script, nest, *product, isStaged);
    });
  });
}

} // namespace mlir::loopy
