// The frame of a contraction's device function, and the order of its tiles.

#include "TileFunction.h"
#include "LoopyDialect/Conversion/BoundsChecks.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::loopy {

std::optional<int64_t> MatrixSite::getLimit(unsigned axis) const {
  int64_t limit = request.tile.empty() ? INT64_MAX : request.tile[axis];
  int64_t needed = 1;
  if (axis < Contraction::FirstBatch)
    needed = contraction.axes[axis].bound.value_or(INT64_MAX);
  else
    for (const Contraction::Sweep &sweep : contraction.sweeps)
      needed = std::max(needed, sweep.terms.back().bound.value_or(INT64_MAX));
  limit = std::clamp<int64_t>(needed, 1, limit);
  return limit == INT64_MAX ? std::nullopt : std::optional(limit);
}

Index MatrixSite::countTiles(Extent tile) const {
  Index count = {host.math, 1};
  for (auto [axis, length] : llvm::enumerate(onHost.getLengths()))
    count = count * (axis < tile.size() ? length.ceilDiv(tile[axis]) : length);
  return count;
}

std::pair<unsigned, unsigned> axesOf(const Contraction &contraction,
                                     const Contraction::Sweep &sweep,
                                     unsigned side, bool runsAlongTerms) {
  unsigned depth = contraction.depthOf(sweep);
  return runsAlongTerms ? std::pair(depth, side) : std::pair(side, depth);
}

TermCounter::TermCounter(Arithmetic &math, ArrayRef<Index> lengths,
                         int64_t depth)
    : math(math), lengths(lengths), depth(depth),
      steps(lengths.back().ceilDiv(depth)) {
  for (Index length : lengths.drop_back())
    steps = steps * length;
  for ([[maybe_unused]] Index length : lengths)
    digits.emplace_back(math);
}

Point TermCounter::takeNext(Point point) const {
  size_t first = point.size();
  for (const LoopCounter &digit : digits)
    point.push_back(digit.get());
  Index carry = {math, depth};
  for (size_t axis : llvm::reverse(llvm::seq(digits.size()))) {
    Index next = point[first + axis] + carry;
    Value fits = next.isBelow(lengths[axis]);
    digits[axis].set(next.where(fits, 0));
    carry = Index(math, 0).where(fits, 1);
  }
  return point;
}

static gpu::GPUFuncOp createFunction(const MatrixSite &site,
                                     const Twine &suffix, bool isForHopper,
                                     int64_t items) {
  OpBuilder detached(site.loc.getContext());
  auto function =
      gpu::GPUFuncOp::create(detached, site.loc, (site.name + suffix).str(),
                             detached.getFunctionType({}, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    detached.getUnitAttr());
  function->setDiscardableAttr(specializedMark, detached.getUnitAttr());
  function.setKnownBlockSize(ArrayRef<int32_t>{int32_t(items), 1, 1});
  site.getSymbols(isForHopper).insert(function);
  return function;
}

TileFunction::TileFunction(const MatrixSite &site, const Twine &suffix,
                           bool isForHopper, int64_t items)
    : DeviceEmitter(site.host, createFunction(site, suffix, isForHopper, items),
                    site.getSymbols(isForHopper), site.storages, site.options,
                    {}),
      site(site), contraction(site.contraction), tiles(*this, contraction),
      item(math, math.make<gpu::ThreadIdOp>(gpu::Dimension::x)), items(items) {
  for (Value iname : site.hostLoops)
    statements.bindIname(iname,
                         receive(site.host.statements.indexValue(iname)));
}

gpu::LaunchFuncOp TileFunction::launchGroups(ArrayRef<Index> groups) {
  gpu::ReturnOp::create(math.builder, site.loc);
  math.cleanUp();
  // Hoisting a check would part the lanes of a warp between two loops.
  getFunction().walk(
      [](arith::CmpIOp check) { check->removeDiscardableAttr(boundsMark); });
  if (statements.hasFailed())
    site.host.statements.fail();
  Arithmetic &outside = site.host.math;
  Value one = outside.index(1);
  SmallVector<Value, 3> grid(groups.begin(), groups.end());
  grid.resize(3, one);
  auto result = gpu::LaunchFuncOp::create(
      outside.builder, site.loc, getFunction(),
      gpu::KernelDim3{grid[0], grid[1], grid[2]},
      gpu::KernelDim3{outside.index(items), one, one},
      /*dynamicSharedMemorySize=*/Value(), getOperands());
  if (Attribute mark = getFunction()->getParentOp()->getAttr(hopperMark))
    result->setDiscardableAttr(hopperMark, mark);
  return result;
}

Index TileFunction::getGroup(unsigned axis) {
  return {math, math.make<gpu::BlockIdOp>(gpu::Dimension(axis))};
}

void TileFunction::forRange(Index begin, Index end, Index step,
                            function_ref<void(Index)> body) {
  auto loop = scf::ForOp::create(math.builder, site.loc, begin, end, step);
  // What is worth unrolling is unrolled already.
  hintUnrolling(loop, 1);
  statements.inBlock(loop.getBody(),
                     [&] { body({math, loop.getInductionVar()}); });
}

void TileFunction::reserve(int64_t bytes) {
  memory = addLocalBuffer(site.loc, bytes, math.builder.getI8Type());
}

Value TileFunction::viewAs(Type element) {
  Value &view = views[element];
  auto whole = cast<MemRefType>(memory.getType());
  if (!view)
    view = math.inPrologue([&] {
      return math.make<memref::ViewOp>(
          whole.clone({whole.getNumElements() / dtypeSize(element)}, element),
          memory, math.index(0), ValueRange());
    });
  return view;
}

Point TileFunction::locateTile(Index number, Extent tile) {
  // Tiles are taken in bands of so many rows, column by column. Those that run
  // at one time then share most of their operands in the cache.
  constexpr int64_t bandRows = 2048;
  Point point = tiles.getLengths();
  Index down = point[0].ceilDiv(tile[0]), across = point[1].ceilDiv(tile[1]);
  if (point.size() > Contraction::FirstBatch) {
    Index batch = number / (down * across);
    number = number - batch * down * across;
    for (Index &coordinate :
         llvm::reverse(llvm::drop_begin(point, Contraction::FirstBatch + 1))) {
      Index length = std::exchange(coordinate, batch % coordinate);
      batch = batch / length;
    }
    point[Contraction::FirstBatch] = batch;
  }
  int64_t band = bandRows / tile[0];
  Index top = number / (across * band) * band, rest = number - top * across;
  Index height = (down - top).min(band), column = rest / height;
  point[Contraction::Rows] = (top + rest - column * height) * tile[0];
  point[Contraction::Columns] = column * tile[1];
  return point;
}

} // namespace mlir::loopy
