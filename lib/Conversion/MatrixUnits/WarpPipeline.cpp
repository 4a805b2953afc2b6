// The version of a contraction in which each warp multiplies by itself.
//
// A group has one tile of the result. Local memory is a ring of *stages*, each
// with a tile of all operands for some terms. While the warps multiply one, all
// work-items fill the one that was used last: by `cp.async` where an operand is
// a plain array on an NVIDIA GPU, and else through registers. The loop has one
// barrier and no branch. Terms beyond the edge are zeros.

#include "LoopyDialect/Conversion/GPUCommon.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "TileFunction.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::loopy {

using Operand = Contraction::Operand;
using Sweep = Contraction::Sweep;

namespace {

struct Tiling {
  /// The warps along each side, and the rows and columns of each.
  Extent warps, span;
  int64_t depth, stages;

  Extent getTile() const { return {warps[0] * span[0], warps[1] * span[1]}; }
};

/// How one operand gets to its place in a stage.
struct Fetch {
  const Operand &operand;
  /// The elements that a work-item moves at once.
  int64_t width;
  bool isAsync;
  /// Its tile has `lines` of `length` elements, and starts at `offset`.
  int64_t lines, length, pitch, offset;
};

struct StageLayout {
  std::vector<Fetch> fetches;
  int64_t elements = 0;
};

class WarpPipeline : TileFunction {
public:
  WarpPipeline(const MatrixSite &site, const WarpVersion &version,
               const Tiling &tiling, ArrayRef<StageLayout> layouts);
  void emit();

private:
  /// A run on its way through registers.
  struct Pending {
    const Operand &operand;
    TileStatements::Run run;
    Index position;
    Value hasTerms;
  };

  /// For each operand, the registers of one instruction's terms.
  using Fragments = SmallVector<SmallVector<Value>, 2>;

  void emitSweep(const Sweep &sweep, const StageLayout &layout);
  /// These fetch the tiles at `point` to the stage at `start`.
  void copyTiles(const Sweep &sweep, const StageLayout &layout,
                 const Point &point, Index start, Value isNeeded);
  void readTiles(const Sweep &sweep, const StageLayout &layout,
                 const Point &point, Index start);
  void storeTiles(const Sweep &sweep);
  /// The line and the element in it that the work-item takes in `pass`.
  std::pair<Index, Index> locate(const Fetch &fetch, int64_t pass);
  int64_t countPasses(const Fetch &fetch) const {
    return llvm::divideCeilSigned(fetch.lines * fetch.length,
                                  fetch.width * items);
  }
  Fragments loadFragments(const StageLayout &layout, Index start, int64_t term);
  void multiply(const Sweep &sweep, const Fragments &fragments);
  /// Waits until at most `left` stages are in flight, and for all work-items.
  void waitForStages(int64_t left);

  const MatrixUnit &unit;
  const Tiling &tiling;
  ArrayRef<StageLayout> layouts;
  WarpSums sums;
  Point corner, lengths;
  /// Where the warp's part starts in the tile.
  std::array<Index, 2> place;
  std::vector<Pending> pending;
};

} // namespace

static int64_t widthOf(const MatrixUnit &unit, bool isWide) {
  return isWide ? widestAccess / unit.getElementBytes() : 1;
}

static bool isAsync(const MatrixUnit &unit, const Operand &operand,
                    bool isWide) {
  return !unit.isAmd && operand.isPlain &&
         widthOf(unit, isWide) * unit.getElementBytes() >= 4;
}

Value widenOperands(const MatrixSite &site, WarpVersion &version) {
  const Contraction &contraction = site.contraction;
  Arithmetic &math = site.host.math;
  int64_t width = widthOf(version.unit, true);
  SmallVector<Value> all;
  version.isWide.clear();
  for (const Sweep &sweep : contraction.sweeps)
    for (const Operand &operand : sweep.operands) {
      unsigned axis =
          axesOf(contraction, sweep, operand.side, operand.runsAlongTerms)
              .first;
      SmallVector<Value> tests;
      for (LoadOp load : operand.loads)
        if (contraction.isContiguous(load, axis))
          tests.push_back(
              site.onHost.isAligned(load, axis, width, &sweep, &operand));
      const Contraction::Axis &line = operand.runsAlongTerms
                                          ? sweep.terms.back()
                                          : contraction.axes[operand.side];
      // Only `cp.async` can take a part of a run.
      bool isWhole = !isAsync(version.unit, operand, true);
      if (tests.empty() || (isWhole && line.varies))
        tests.push_back(anyOf(math, {}));
      else if (isWhole)
        tests.push_back(site.onHost.getLength(line).isMultipleOf(width));
      version.isWide.push_back(!isNever(allOf(math, tests)));
      if (version.isWide.back())
        all.append(tests);
    }
  return allOf(math, all);
}

static std::vector<StageLayout> layOut(const Contraction &contraction,
                                       const WarpVersion &version,
                                       const Tiling &tiling) {
  std::vector<StageLayout> layouts;
  size_t count = 0;
  for (const Sweep &sweep : contraction.sweeps) {
    StageLayout &layout = layouts.emplace_back();
    for (const Operand &operand : sweep.operands) {
      bool isWide = !version.isWide.empty() && version.isWide[count++];
      int64_t lines = tiling.getTile()[operand.side], length = tiling.depth;
      if (!operand.runsAlongTerms)
        std::swap(lines, length);
      int64_t pitch = version.unit.getPitch(length, operand.runsAlongTerms);
      layout.fetches.push_back({operand, widthOf(version.unit, isWide),
                                isAsync(version.unit, operand, isWide), lines,
                                length, pitch, layout.elements});
      layout.elements += lines * pitch;
    }
  }
  return layouts;
}

static int64_t getStageBytes(const MatrixUnit &unit,
                             ArrayRef<StageLayout> layouts) {
  int64_t elements = 0;
  for (const StageLayout &layout : layouts)
    elements = std::max(elements, layout.elements);
  return elements * unit.getElementBytes();
}

/// Shares a tile out among the warps, so that the sums of each fill
/// `registers`.
static Tiling chooseWarps(const MatrixSite &site, const MatrixUnit &unit,
                          int64_t registers, int64_t usualWarps) {
  constexpr int64_t longestSpan = 64, leastWarps = 4, mostWarps = 8;
  const Contraction &contraction = site.contraction;
  int64_t area =
      registers * 4 * unit.lanes /
      (dtypeSize(contraction.total) * int64_t(contraction.sums.size()));
  auto fitBeside = [&](int64_t other) {
    return std::clamp<int64_t>(int64_t(llvm::bit_floor(uint64_t(area / other))),
                               16, longestSpan);
  };
  Tiling tiling = {};
  auto cut = [&](unsigned side, int64_t length, int64_t span, int64_t most) {
    int64_t warps = llvm::divideCeilSigned(length, span);
    tiling.warps[side] = std::min(warps, most);
    tiling.span[side] = int64_t(llvm::alignTo(
        llvm::divideCeilSigned(length, warps), unit.getGranule(side == 0)));
  };
  auto wanted = [&](unsigned side, int64_t usual) {
    int64_t limit = site.getLimit(side).value_or(usual);
    return site.request.tile.empty() ? std::min(limit, usual) : limit;
  };
  int64_t span = fitBeside(longestSpan);
  // A few columns are not worth two warps.
  int64_t columns = wanted(1, std::min<int64_t>(span * 4, 128));
  cut(1, columns, columns <= 48 && area >= 16 * columns ? columns : span, 4);
  span = fitBeside(tiling.span[1]);
  int64_t rows = wanted(
      0, std::min<int64_t>(
             span * std::max<int64_t>(usualWarps / tiling.warps[1], 1), 128));
  while (span > 16 &&
         llvm::divideCeilSigned(rows, span) * tiling.warps[1] < leastWarps)
    span /= 2;
  cut(0, rows, span, mostWarps / tiling.warps[1]);
  return tiling;
}

static Tiling chooseTiling(const MatrixSite &site, const WarpVersion &version) {
  const MatrixUnit &unit = version.unit;
  bool needsRegisters = llvm::any_of(
      layOut(site.contraction, version, {{1, 1}, {16, 16}, 16, 2}),
      [](const StageLayout &layout) {
        return llvm::any_of(layout.fetches,
                            [](const Fetch &fetch) { return !fetch.isAsync; });
      });
  Tiling tiling = chooseWarps(site, unit, needsRegisters ? 64 : 128,
                              needsRegisters && !unit.isAmd ? 8 : 4);
  int64_t usual = unit.getElementBytes() == 1   ? 64
                  : unit.getElementBytes() == 2 ? 32
                                                : 16;
  // A short sum is one tile, which wastes less.
  int64_t limit = site.getLimit(2).value_or(INT64_MAX);
  tiling.depth = int64_t(llvm::alignTo(
      !site.request.tile.empty() || limit < 3 * usual ? limit : usual,
      unit.getDepth()));
  auto countStages = [&] {
    return unit.localBytes /
           getStageBytes(unit, layOut(site.contraction, version, tiling));
  };
  while (countStages() < 2 && tiling.depth > unit.getDepth())
    tiling.depth = int64_t(llvm::alignTo(tiling.depth / 2, unit.getDepth()));
  int64_t stages = site.request.stages ? site.request.stages
                   : needsRegisters    ? (unit.isAmd ? 2 : 3)
                                       : 4;
  tiling.stages = std::min(stages, countStages());
  return tiling;
}

bool fitsWarpPipeline(const MatrixSite &site, const WarpVersion &version) {
  return chooseTiling(site, version).stages >= 2;
}

WarpPipeline::WarpPipeline(const MatrixSite &site, const WarpVersion &version,
                           const Tiling &tiling, ArrayRef<StageLayout> layouts)
    : TileFunction(site,
                   Twine(version.isForHopper ? "_hopper" : "_matrix") +
                       (version.isWide.empty() ? "_general" : ""),
                   version.isForHopper,
                   tiling.warps[0] * tiling.warps[1] * version.unit.lanes),
      unit(version.unit), tiling(tiling), layouts(layouts),
      sums(*this, unit, tiling.span) {}

std::pair<Index, Index> WarpPipeline::locate(const Fetch &fetch, int64_t pass) {
  int64_t runs = fetch.length / fetch.width;
  auto [line, run] = spread(item, items, pass, runs);
  // Those that are left over repeat what others do.
  if ((pass + 1) * items > fetch.lines * runs)
    line = line.min(fetch.lines - 1);
  return {line, run * fetch.width};
}

void WarpPipeline::copyTiles(const Sweep &sweep, const StageLayout &layout,
                             const Point &point, Index start, Value isNeeded) {
  int64_t bytes = unit.getElementBytes();
  auto pointer = [&](Index address, unsigned space) {
    return math.make<LLVM::IntToPtrOp>(
        LLVM::LLVMPointerType::get(math.loc.getContext(), space),
        address.toInteger(64));
  };
  for (const Fetch &fetch : layout.fetches) {
    if (!fetch.isAsync)
      continue;
    const Operand &operand = fetch.operand;
    LoadOp load = operand.loads[0];
    auto [fast, slow] =
        axesOf(contraction, sweep, operand.side, operand.runsAlongTerms);
    Index source = addressOf(math, tiles.arrayOf(load)) +
                   tiles.positionOf(load, point, &sweep, &operand) * bytes;
    Index target =
        addressOf(math, viewAs(unit.element)) + (start + fetch.offset) * bytes;
    Index down = tiles.strideOf(load, slow) * bytes,
          across = tiles.strideOf(load, fast) * bytes;
    Index linesLeft =
              (lengths[slow] - point[slow]).min(fetch.lines).where(isNeeded, 0),
          lengthLeft = (lengths[fast] - point[fast]).min(fetch.length);
    // If the passes lie a fixed number of lines apart, each follows from the
    // first, and needs no registers of its own.
    int64_t runs = fetch.length / fetch.width, apart = items / runs;
    bool isRegular = items % runs == 0 && fetch.lines % apart == 0;
    Index from;
    for (int64_t pass : llvm::seq(countPasses(fetch))) {
      int64_t skipped = isRegular ? pass * apart : 0;
      auto [line, along] = locate(fetch, isRegular ? 0 : pass);
      from = skipped ? from + down * apart
                     : source + (line * down + along * across);
      Value size =
          ((lengthLeft - along).max(0).min(fetch.width) * bytes).toInteger(32);
      Value hasLine = math.less(constant(skipped).toInteger(32),
                                (linesLeft - line).toInteger(32));
      // Only the widest copies can go past the first-level cache.
      callIntrinsic(math,
                    Twine("nvvm.cp.async.") +
                        (fetch.width * bytes == widestAccess ? "cg" : "ca") +
                        ".shared.global." + Twine(fetch.width * bytes) + ".s",
                    {pointer(target + (line * fetch.pitch + along) * bytes +
                                 skipped * fetch.pitch * bytes,
                             3),
                     pointer(from, 1),
                     math.select(hasLine, size, constant(0).toInteger(32))});
    }
  }
  if (!unit.isAmd)
    callIntrinsic(math, "nvvm.cp.async.commit.group");
}

void WarpPipeline::readTiles(const Sweep &sweep, const StageLayout &layout,
                             const Point &point, Index start) {
  for (const Fetch &fetch : layout.fetches) {
    const Operand &operand = fetch.operand;
    auto [fast, slow] =
        axesOf(contraction, sweep, operand.side, operand.runsAlongTerms);
    for (int64_t pass : llvm::seq(fetch.isAsync ? 0 : countPasses(fetch))) {
      auto [line, along] = locate(fetch, pass);
      Point own = point;
      own[slow] = own[slow] + line;
      own[fast] = own[fast] + along;
      // Beyond an edge it computes the last run before that edge again.
      Value hasTerms = own.back().isBelow(lengths.back());
      own[slow] = own[slow].min(lengths[slow] - 1);
      own[fast] = own[fast].min(lengths[fast] - fetch.width);
      pending.push_back({operand,
                         {own, fast, fetch.width},
                         start + (line * fetch.pitch + along + fetch.offset),
                         hasTerms});
      tiles.read(sweep, operand, pending.back().run);
    }
  }
}

void WarpPipeline::storeTiles(const Sweep &sweep) {
  for (const Pending &each : std::exchange(pending, {})) {
    Value run = buildRun(math, tiles.evaluate(sweep, each.operand, each.run));
    storeRun(math,
             math.select(each.hasTerms, run, math.constant(run.getType(), 0)),
             viewAs(unit.element), each.position);
  }
}

void WarpPipeline::waitForStages(int64_t left) {
  if (!unit.isAmd)
    callIntrinsic(math, "nvvm.cp.async.wait.group",
                  math.constant(math.builder.getI32Type(), double(left)));
  gpu::BarrierOp::create(math.builder, site.loc);
}

WarpPipeline::Fragments WarpPipeline::loadFragments(const StageLayout &layout,
                                                    Index start, int64_t term) {
  return llvm::map_to_vector<2>(layout.fetches, [&](const Fetch &fetch) {
    unsigned side = fetch.operand.side;
    return unit.load(math,
                     {viewAs(unit.element), start + fetch.offset, fetch.pitch,
                      fetch.operand.runsAlongTerms},
                     item % unit.lanes, place[side], tiling.span[side], term);
  });
}

void WarpPipeline::multiply(const Sweep &sweep, const Fragments &fragments) {
  auto blocks = [&](unsigned operand, int64_t first, int64_t count) {
    return ArrayRef(fragments[operand])
        .slice(first * unit.termBlocks, count * unit.termBlocks);
  };
  for (const Contraction::Product &product : sweep.products)
    for (int64_t row = 0; row * unit.block < tiling.span[0];
         row += unit.rowBlocks)
      for (int64_t column : llvm::seq(tiling.span[1] / unit.block))
        sums.update(product.sum, {row, column}, {unit.rowBlocks, 1},
                    [&](ArrayRef<Value> old) {
                      return unit.multiply(
                          math, blocks(product.left, row, unit.rowBlocks),
                          blocks(product.right, column, 1), old);
                    });
}

void WarpPipeline::emitSweep(const Sweep &sweep, const StageLayout &layout) {
  lengths = tiles.getLengths(sweep, corner);
  TermCounter terms(math, ArrayRef(lengths).drop_front(corner.size()),
                    tiling.depth);
  Index steps = terms.getSteps();
  int64_t ahead = tiling.stages - 1;
  statements.buildIf(steps.isAbove(0), [&] {
    forRange(constant(ahead), [&](Index step) {
      Point point = terms.takeNext(corner);
      copyTiles(sweep, layout, point, step * layout.elements,
                step.isBelow(steps));
      readTiles(sweep, layout, point, step * layout.elements);
      storeTiles(sweep);
    });
    waitForStages(ahead - 1);
    // Each instruction's fragments are loaded while the one before it runs,
    // also from one stage to the next.
    Fragments next = loadFragments(layout, constant(0), 0);
    SmallVector<Register> carried;
    for (ArrayRef<Value> values : next)
      for (Value value : values)
        carried.emplace_back(math, value);
    auto forEachCarried =
        [&](function_ref<void(const Register &, Value &)> visit) {
          const Register *own = carried.begin();
          for (MutableArrayRef<Value> values : next)
            for (Value &value : values)
              visit(*own++, value);
        };
    LoopCounter used(math), filled(math);
    filled.set(constant(ahead));
    forRange(steps, [&](Index step) {
      forEachCarried(
          [](const Register &own, Value &value) { value = own.load(); });
      Point point = terms.takeNext(corner);
      Index source = used.get() * layout.elements,
            target = filled.get() * layout.elements;
      filled.set(used.get());
      used.advance(tiling.stages);
      readTiles(sweep, layout, point, target);
      for (int64_t term = unit.getDepth(); term <= tiling.depth;
           term += unit.getDepth()) {
        Fragments now = next;
        if (term < tiling.depth)
          next = loadFragments(layout, source, term);
        if (term == unit.getDepth())
          copyTiles(sweep, layout, point, target, step.isBelow(steps - ahead));
        if (term == tiling.depth) {
          storeTiles(sweep);
          waitForStages(ahead - 1);
          next = loadFragments(layout, used.get() * layout.elements, 0);
        }
        multiply(sweep, now);
      }
      forEachCarried(
          [](const Register &own, Value &value) { own.store(value); });
    });
    waitForStages(0);
  });
}

void WarpPipeline::emit() {
  int64_t scratch = WarpSums::getScratchBytes(contraction, unit, tiling.span);
  reserve(std::max(tiling.stages * getStageBytes(unit, layouts),
                   tiling.warps[0] * tiling.warps[1] * scratch));
  Index warp = item / unit.lanes;
  place = {warp / tiling.warps[1] * tiling.span[0],
           warp % tiling.warps[1] * tiling.span[1]};
  corner = locateTile(getGroup(0), tiling.getTile());
  sums.clear();
  for (auto [sweep, layout] : llvm::zip_equal(contraction.sweeps, layouts))
    emitSweep(sweep, layout);
  for (unsigned side : {Contraction::Rows, Contraction::Columns})
    corner[side] = corner[side] + place[side];
  sums.finish(corner, warp * scratch);
  launchGroups(site.countTiles(tiling.getTile()));
}

void launchWarpPipeline(const MatrixSite &site, const WarpVersion &version) {
  Tiling tiling = chooseTiling(site, version);
  WarpPipeline(site, version, tiling, layOut(site.contraction, version, tiling))
      .emit();
}

} // namespace mlir::loopy
