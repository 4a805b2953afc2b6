// The version of a contraction for Hopper. Each stage of its one ring has a
// tile of all operands of a sweep, one line deep.

#include "HopperFunction.h"

namespace mlir::loopy {

using namespace hopper;
using Sweep = Contraction::Sweep;

/// The columns of all sums together that fill half of the registers, and those
/// of one box.
static constexpr int64_t mostColumns = 256, leastColumns = 64;

namespace {

/// Local memory holds the stages, each warp's scratch space, and the barriers.
struct Shape {
  Shape(const MatrixSite &site, int64_t columns);

  int64_t columns, scratchBytes;
  Ring ring = {};
};

class HopperPipeline : Function {
public:
  HopperPipeline(const MatrixSite &site, const Shape &shape, Index units)
      : Function(site, "_hopper" + Twine(shape.columns), shape.columns, units),
        shape(shape) {}

  void emit(const TensorSources &sources);

private:
  void produce();
  void consume();
  void multiplyStage(WarpSums &sums, const Sweep &sweep, Index start);
  TermCounter countTerms(const Sweep &sweep, const Point &corner);
  int64_t getDepth() const { return lineBytes / unit.getElementBytes(); }

  const Shape &shape;
  DenseMap<const Sweep *, SmallVector<BoxedTile, 2>> operands;
};

} // namespace

Shape::Shape(const MatrixSite &site, int64_t columns)
    : columns(columns),
      scratchBytes(WarpSums::getScratchBytes(
          site.contraction,
          *MatrixUnit::find("sm_90", site.contraction.element),
          {warpRows, columns})) {
  for (const Sweep &sweep : site.contraction.sweeps) {
    int64_t lines = 0;
    for (const Contraction::Operand &operand : sweep.operands)
      lines += operand.side == Contraction::Rows ? tileRows : columns;
    ring.stageBytes = std::max(ring.stageBytes, lines * lineBytes);
  }
  int64_t scratch = workingWarps * scratchBytes;
  ring.stages =
      std::min((localBytes - scratch) / (ring.stageBytes + stageBarrierBytes),
               site.request.stages ? site.request.stages : maxStages);
  ring.barriers = ring.stages * ring.stageBytes + scratch;
}

TermCounter HopperPipeline::countTerms(const Sweep &sweep,
                                       const Point &corner) {
  Point lengths = tiles.getLengths(sweep, corner);
  return {math, ArrayRef(lengths).drop_front(corner.size()), getDepth()};
}

void HopperPipeline::produce() {
  Cursor cursor(*this, shape.ring);
  forEachTile([&](const Point &corner) {
    for (const Sweep &sweep : contraction.sweeps) {
      TermCounter terms = countTerms(sweep, corner);
      forRange(terms.getSteps(), [&](Index) {
        cursor.fill(operands[&sweep], terms.takeNext(corner));
      });
    }
  });
}

void HopperPipeline::multiplyStage(WarpSums &sums, const Sweep &sweep,
                                   Index start) {
  ArrayRef<BoxedTile> own = operands[&sweep];
  Point starts = {start};
  for (const BoxedTile &each : own)
    starts.push_back(starts.back() + each.getBytes());
  startBatch();
  for (int64_t part : llvm::seq(lineBytes / instructionBytes))
    for (const Contraction::Product &product : sweep.products) {
      const BoxedTile &left = own[product.left], &right = own[product.right];
      Index rows = starts[product.left] + getTeam() * (teamRows * lineBytes);
      sums.update(product.sum, [&](ArrayRef<Value> old) {
        return multiply(describe(left, rows, part),
                        !left.source->runsAlongTerms,
                        describe(right, starts[product.right], part),
                        !right.source->runsAlongTerms, shape.columns, old);
      });
    }
  commitBatch();
}

void HopperPipeline::consume() {
  WarpSums sums(*this, unit, {warpRows, shape.columns});
  Cursor cursor(*this, shape.ring);
  LoopCounter previous(math);
  forEachTile([&](Point corner) {
    sums.clear();
    for (const Sweep &sweep : contraction.sweeps) {
      // If the loop seemed able to have no step, `ptxas` would take the zeros
      // on that path for a write to sums in flight, and serialize all products.
      forRange(countTerms(sweep, corner).getSteps().max(1), [&](Index step) {
        Index stage = cursor.take();
        multiplyStage(sums, sweep, cursor.locate(stage));
        // These products stay in flight, and those of the stage before are
        // done.
        waitForBatches(1);
        cursor.release(previous.get(), step.isAbove(0));
        previous.set(stage);
      });
      waitForBatches(0);
      cursor.release(previous.get());
    }
    for (unsigned sum : llvm::seq<unsigned>(contraction.sums.size()))
      sums.update(sum, [&](ArrayRef<Value> old) { return pin(old); });
    corner[Contraction::Rows] =
        corner[Contraction::Rows] + getWarp() * warpRows;
    sums.finish(corner, getWarp() * shape.scratchBytes +
                            shape.ring.stages * shape.ring.stageBytes);
  });
}

void HopperPipeline::emit(const TensorSources &sources) {
  for (const TensorSource &source : sources)
    operands[&source.sweep].push_back(
        addTile(source, tile[source.operand.side], getDepth()));
  run(
      shape.ring,
      shape.columns * int64_t(contraction.sums.size()) > mostColumns / 2,
      [&] { produce(); }, [&] { consume(); });
}

/// The shapes that are worth a version, the widest first.
static SmallVector<Shape> chooseShapes(const MatrixSite &site) {
  int64_t limit = site.getLimit(Contraction::Columns).value_or(mostColumns);
  bool isSettled = !site.request.tile.empty() || limit < mostColumns;
  SmallVector<Shape> shapes;
  for (int64_t columns = mostColumns; columns >= leastColumns; columns /= 2) {
    Shape shape(site, columns);
    if (columns * int64_t(site.contraction.sums.size()) <= mostColumns &&
        shape.ring.stages >= 2 &&
        (columns / 2 < limit || columns == leastColumns) &&
        (shapes.empty() || !isSettled))
      shapes.push_back(shape);
  }
  return shapes;
}

/// Launches the shape whose tiles take the least time, in rounds of `units`.
static void launchBest(const MatrixSite &site, ArrayRef<Shape> shapes,
                       const TensorSources &sources, Index units) {
  // A tile takes as long as if it had so many more columns.
  constexpr int64_t overhead = 48;
  auto cost = [&](const Shape &shape) {
    return site.countTiles({tileRows, shape.columns}).ceilDiv(units) *
           (shape.columns + overhead);
  };
  SmallVector<Value> isBest;
  for (const Shape &other : shapes.drop_front())
    isBest.push_back(cost(shapes[0]).isBelow(cost(other) + 1));
  site.host.statements.buildIf(
      allOf(site.host.math, isBest),
      [&] { HopperPipeline(site, shapes[0], units).emit(sources); },
      [&] { launchBest(site, shapes.drop_front(), sources, units); });
}

void launchHopperPipeline(const MatrixSite &site, Index units,
                          function_ref<void()> otherwise) {
  SmallVector<Shape> shapes = chooseShapes(site);
  if (shapes.empty())
    return otherwise();
  withTensorSources(
      site, units.isAbove(0),
      [&](const TensorSources &sources) {
        launchBest(site, shapes, sources, units);
      },
      otherwise);
}

} // namespace mlir::loopy
