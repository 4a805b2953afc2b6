// A warp's sums, and their way to the epilogue.
//
// A lane holds sums that lie scattered. So the warp passes them through local
// memory, one *chunk* of a block of rows at a time, and each lane takes back
// runs of neighbouring columns. The epilogue then reads and writes whole lines,
// and its code exists once for a chunk and not once for each sum.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "TileFunction.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::loopy {

/// The most columns that divide `span` and make a chunk of about 4 KB.
static int64_t getChunkColumns(const Contraction &contraction,
                               const MatrixUnit &unit, Extent span) {
  int64_t most = 4096 / (unit.block * dtypeSize(contraction.total) *
                         int64_t(contraction.sums.size()));
  int64_t best = unit.block;
  for (int64_t columns = best; columns <= most; columns += unit.block)
    if (span[1] % columns == 0)
      best = columns;
  return best;
}

static int64_t getChunkPitch(const MatrixUnit &unit, int64_t columns) {
  return columns + (unit.isAmd ? 4 : 8);
}

int64_t WarpSums::getScratchBytes(const Contraction &contraction,
                                  const MatrixUnit &unit, Extent span) {
  return int64_t(contraction.sums.size()) * dtypeSize(contraction.total) *
         unit.block *
         getChunkPitch(unit, getChunkColumns(contraction, unit, span));
}

WarpSums::WarpSums(TileFunction &function, const MatrixUnit &unit, Extent span)
    : function(function), math(function.math),
      contraction(function.contraction), unit(unit), span(span),
      columns(getChunkColumns(contraction, unit, span)),
      pitch(getChunkPitch(unit, columns)),
      width(contraction.total.isF64() ? 2 : 4),
      lane(function.item % unit.lanes) {
  int64_t count =
      int64_t(contraction.sums.size()) * span[0] * span[1] / unit.lanes;
  registers = math.inPrologue([&] {
    return math.make<memref::AllocaOp>(
        MemRefType::get(count, contraction.total));
  });
}

Index WarpSums::positionOf(unsigned sum, int64_t row, int64_t column,
                           int64_t number) {
  int64_t block =
      (sum * (span[0] / unit.block) + row) * (span[1] / unit.block) + column;
  return {math, block * unit.getSumsInLane() + number};
}

void WarpSums::clear() {
  for (int64_t position :
       llvm::seq(cast<MemRefType>(registers.getType()).getNumElements()))
    storeRun(math, math.constant(contraction.total, 0), registers,
             {math, position});
}

void WarpSums::update(
    unsigned sum, Extent firstBlock, Extent blocks,
    function_ref<SmallVector<Value>(ArrayRef<Value>)> change) {
  Point positions;
  SmallVector<Value> values;
  for (int64_t column : llvm::seq(blocks[1]))
    for (int64_t row : llvm::seq(blocks[0]))
      for (int64_t number : llvm::seq(unit.getSumsInLane())) {
        positions.push_back(positionOf(sum, firstBlock[0] + row,
                                       firstBlock[1] + column, number));
        values.push_back(loadRun(math, registers, positions.back(), 1));
      }
  for (auto [value, position] : llvm::zip_equal(change(values), positions))
    storeRun(math, value, registers, position);
}

void WarpSums::waitForWarp() {
  if (unit.isAmd)
    gpu::BarrierOp::create(math.builder, math.loc);
  else
    callIntrinsic(math, "nvvm.bar.warp.sync",
                  math.constant(math.builder.getI32Type(), -1));
}

void WarpSums::putChunk(int64_t row, int64_t chunk, Index start) {
  Value scratch = function.viewAs(contraction.total);
  int64_t blocks = columns / unit.block, together = unit.isAmd ? 1 : 2;
  for (int64_t number = 0; number < unit.getSumsInLane(); number += together) {
    auto [down, across] = unit.locateSum(lane, number);
    Index own = start + down * pitch + across;
    for (unsigned sum : llvm::seq<unsigned>(contraction.sums.size()))
      for (int64_t block : llvm::seq(blocks)) {
        SmallVector<Value> values;
        for (int64_t next : llvm::seq(number, number + together))
          values.push_back(
              loadRun(math, registers,
                      positionOf(sum, row, chunk * blocks + block, next), 1));
        storeRun(math, buildRun(math, values), scratch,
                 own + (sum * pitch + block) * unit.block);
      }
  }
}

/// Whether all between points of `set` lies in it too.
static bool isConvex(const isl::Set &set) {
  SmallVector<isl::BasicSet> parts = isl::basicSets(set);
  return parts.size() == 1 &&
         isl_basic_set_dim(parts[0].get(), isl_dim_div) == 0;
}

void WarpSums::takeChunk(const Point &corner, Index start, Value isAligned) {
  TileStatements &tiles = function.tiles;
  Value scratch = function.viewAs(contraction.total);
  Point lengths = tiles.getLengths();
  auto at = [&](Index::Other down, Index::Other across) {
    Point point = corner;
    point[Contraction::Rows] = point[Contraction::Rows] + down;
    point[Contraction::Columns] = point[Contraction::Columns] + across;
    return point;
  };
  auto isInside = [&](const Point &point) {
    return allOf(math,
                 {point[0].isBelow(lengths[0]), point[1].isBelow(lengths[1])});
  };
  auto finish = [&](const TileStatements::Run &run, Index position) {
    SmallVector<Value> sums;
    for (int64_t sum : llvm::seq<int64_t>(int64_t(contraction.sums.size())))
      sums.push_back(loadRun(math, scratch, position + sum * unit.block * pitch,
                             run.width));
    tiles.finish(run, sums);
  };

  SmallVector<Value> isWhole = {isAligned,
                                isInside(at(unit.block - 1, columns - 1))};
  for (int64_t down : {int64_t(0), unit.block - 1})
    for (int64_t across : {int64_t(0), columns - 1})
      isWhole.push_back(tiles.isInShape(at(down, across)));
  auto takeRuns = [&] {
    // All reads start before the first is used.
    SmallVector<std::pair<TileStatements::Run, Index>, 0> runs;
    for (int64_t pass : llvm::seq(unit.block * columns / width / unit.lanes)) {
      auto [down, run] = spread(lane, unit.lanes, pass, columns / width);
      runs.emplace_back(TileStatements::Run{at(down, run * width),
                                            Contraction::Columns, width},
                        start + down * pitch + run * width);
      tiles.read(runs.back().first);
    }
    for (const auto &[run, position] : runs)
      finish(run, position);
  };
  auto takeEach = [&] {
    function.statements.buildIf(isInside(corner), [&] {
      function.forRange(
          lane, function.constant(unit.block * columns),
          function.constant(unit.lanes), [&](Index number) {
            Index down = number / columns, across = number % columns;
            Point point = at(down, across);
            function.statements.buildIf(
                allOf(math, {isInside(point), tiles.isInShape(point)}), [&] {
                  finish({point, Contraction::Columns, 1},
                         start + down * pitch + across);
                });
          });
    });
  };
  function.statements.buildIf(allOf(math, isWhole), takeRuns, takeEach);
}

void WarpSums::finish(const Point &corner, Index scratch) {
  const MatrixSite &site = function.site;
  SmallVector<Value> tests;
  for (Operation *access : site.onHost.getMerged())
    tests.push_back(site.onHost.isAligned(access, Contraction::Columns, width));
  Value fits = allOf(site.host.math, tests);
  Value isAligned =
      isNever(fits) || (contraction.shape && !isConvex(contraction.shape))
          ? anyOf(math, {})
          : Index(math,
                  function.receive(Index(site.host.math, 1).where(fits, 0)))
                .is(1);

  Index start = scratch / dtypeSize(contraction.total);
  int64_t chunks = span[1] / columns, count = span[0] / unit.block * chunks;
  function.forRange(function.constant(count), [&](Index number) {
    // Registers can be named by constants alone.
    for (int64_t each : llvm::seq(count))
      function.statements.buildIf(number.is(each), [&] {
        putChunk(each / chunks, each % chunks, start);
      });
    waitForWarp();
    Point first = corner;
    first[0] = first[0] + number / chunks * unit.block;
    first[1] = first[1] + number % chunks * columns;
    takeChunk(first, start, isAligned);
    waitForWarp();
  });
}

} // namespace mlir::loopy
