// The version for Hopper of a contraction whose left operand is a softmax.
//
// A tile's rows stay in local memory, while tiles of keys and of values take
// turns in a ring. For each 128 keys a warp computes the scores, and keeps them
// in registers as the left operand of the second product. It subtracts the
// maximum so far, and scales what it has summed whenever that rises.

#include "HopperFunction.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/MathExtras.h"

namespace mlir::loopy {

using namespace hopper;

static constexpr int64_t tileKeys = 128, boxLength = 64;

namespace {

/// Something for each of the two rows that a lane has sums of.
template <typename T>
using PerRow = std::array<T, 2>;

class OnlineSoftmax : Function {
public:
  OnlineSoftmax(const MatrixSite &site, Index units)
      : Function(site, "_hopper_softmax",
                 pad(site.contraction.axes[Contraction::Columns]), units),
        scoreSweep(contraction.sweeps[0]), depth(pad(scoreSweep.terms[1])) {}

  void emit(const TensorSources &sources);

private:
  /// The positions in `Contraction::sums`.
  enum : unsigned { Result, Top, Total };

  static int64_t pad(const Contraction::Axis &axis) {
    return int64_t(llvm::alignTo(std::max<int64_t>(*axis.bound, 1), boxLength));
  }
  /// Which of its rows a lane's sum number `number` belongs to.
  static size_t rowOf(size_t number) { return number / 2 % 2; }

  void forEachKeyTile(function_ref<void(Index first)> body);
  void produce();
  void consume();
  SmallVector<Value> multiplyKeys(Index rowStart, Index keyStart);
  void makeScores(MutableArrayRef<Value> sums, const Point &corner,
                  Index firstKey);
  /// Turns scores into weights, and gives the factors for the sums so far.
  PerRow<Value> weigh(MutableArrayRef<Value> scores,
                      const PerRow<Register> &tops,
                      const PerRow<Register> &totals);
  void multiplyValues(WarpSums &sums, ArrayRef<Value> weights,
                      Index valueStart);
  Value joinLanes(Value value, bool isMaximum);
  Value exponential(Value value);
  Value real(double value) { return math.constant(contraction.total, value); }

  const Contraction::Sweep &scoreSweep;
  int64_t depth, scratch = 0, scratchBytes = 0;
  BoxedTile rows = {}, keys = {}, values = {};
  Ring rowRing = {}, ring = {};
};

} // namespace

void OnlineSoftmax::forEachKeyTile(function_ref<void(Index)> body) {
  forRange(constant(0), tiles.getLength(scoreSweep.terms[0]).max(1),
           constant(tileKeys), body);
}

void OnlineSoftmax::produce() {
  Cursor rowCursor(*this, rowRing), cursor(*this, ring);
  forEachTile([&](Point point) {
    size_t key = point.size();
    point.append(2, constant(0));
    rowCursor.fill(rows, point);
    forEachKeyTile([&](Index first) {
      point[key] = first;
      cursor.fill(keys, point);
      cursor.fill(values, point);
    });
  });
}

SmallVector<Value> OnlineSoftmax::multiplyKeys(Index rowStart, Index keyStart) {
  SmallVector<Value> sums;
  startBatch();
  for (int64_t part : llvm::seq(depth / unit.getDepth()))
    sums = multiply(
        describe(rows, rowStart + getTeam() * (teamRows * lineBytes), part),
        false, describe(keys, keyStart, part), false, tileKeys, sums);
  commitBatch();
  waitForBatches(0);
  return pin(sums);
}

void OnlineSoftmax::makeScores(MutableArrayRef<Value> sums, const Point &corner,
                               Index firstKey) {
  Point lengths = tiles.getLengths(scoreSweep, corner);
  Index count = lengths[corner.size()];
  auto [row, column] = unit.locateSum(item % unit.lanes, 0);
  auto columnOf = [](size_t number) {
    return int64_t(number / 4 * 8 + number % 2);
  };
  SmallVector<Register> scores;
  for (auto [number, sum] : llvm::enumerate(sums)) {
    Point point = corner;
    point[Contraction::Rows] =
        (corner[Contraction::Rows] + row + int64_t(8 * rowOf(number)))
            .min(lengths[Contraction::Rows] - 1);
    point.push_back((firstKey + column + columnOf(number)).min(count - 1));
    scores.emplace_back(math, tiles.evaluateScore(point, sum));
  }
  // Keys beyond the last get no weight.
  statements.buildIf((count - firstKey).isBelow(tileKeys), [&,
                                                            column = column] {
    Value left = (count - firstKey - column).toInteger(32);
    for (auto [number, score] : llvm::enumerate(scores))
      score.store(
          math.select(math.less(constant(columnOf(number)).toInteger(32), left),
                      score.load(), real(-INFINITY)));
    // With this, LLVM keeps the branch.
    inlineAssembly(math, "");
  });
  for (auto [sum, score] : llvm::zip_equal(sums, scores))
    sum = score.load();
}

/// Combines the values of the four lanes that share a row.
Value OnlineSoftmax::joinLanes(Value value, bool isMaximum) {
  for (int32_t distance : {1, 2}) {
    Value other =
        gpu::ShuffleOp::create(math.builder, math.loc, value, distance,
                               int32_t(unit.lanes), gpu::ShuffleMode::XOR)
            .getShuffleResult();
    value = isMaximum ? math.max(value, other) : math.add(value, other);
  }
  return value;
}

Value OnlineSoftmax::exponential(Value value) {
  return callIntrinsic(math, "nvvm.ex2.approx.ftz",
                       math.mul(value, real(llvm::numbers::log2e)),
                       value.getType())[0];
}

PerRow<Value> OnlineSoftmax::weigh(MutableArrayRef<Value> scores,
                                   const PerRow<Register> &tops,
                                   const PerRow<Register> &totals) {
  math.roundProducts();
  PerRow<Value> old = {tops[0].load(), tops[1].load()}, top = old, factors,
                total;
  for (auto [number, score] : llvm::enumerate(scores))
    top[rowOf(number)] = math.max(top[rowOf(number)], score);
  for (size_t row : {0, 1}) {
    top[row] = joinLanes(top[row], /*isMaximum=*/true);
    tops[row].store(top[row]);
    // While a mask hides all keys so far, their weights are zeros.
    top[row] =
        math.select(math.equal(top[row], real(-INFINITY)), real(0), top[row]);
    factors[row] = exponential(math.sub(old[row], top[row]));
    total[row] = math.mul(totals[row].load(), factors[row]);
  }
  for (auto [number, score] : llvm::enumerate(scores)) {
    score = exponential(math.sub(score, top[rowOf(number)]));
    total[rowOf(number)] = math.add(total[rowOf(number)], score);
  }
  for (size_t row : {0, 1})
    totals[row].store(total[row]);
  return factors;
}

/// Two blocks of sums lie in the lanes as the left operand of one instruction.
void OnlineSoftmax::multiplyValues(WarpSums &sums, ArrayRef<Value> weights,
                                   Index valueStart) {
  SmallVector<Value> words;
  for (size_t number = 0; number < weights.size(); number += 2)
    words.push_back(math.make<LLVM::BitcastOp>(
        math.builder.getI32Type(),
        math.make<arith::TruncFOp>(VectorType::get(2, unit.element),
                                   buildRun(math, weights.slice(number, 2)))));
  words = pin(words);
  sums.update(Result, [&](ArrayRef<Value> old) {
    SmallVector<Value> result = pin(old);
    startBatch();
    for (int64_t part : llvm::seq(tileKeys / unit.getDepth()))
      result = multiply(ArrayRef(words).slice(4 * part, 4), false,
                        describe(values, valueStart, part),
                        !values.source->runsAlongTerms, tile[1], result);
    commitBatch();
    waitForBatches(0);
    return pin(result);
  });
}

void OnlineSoftmax::consume() {
  WarpSums sums(*this, unit, {warpRows, tile[1]});
  auto updateRows = [&](unsigned sum,
                        function_ref<Value(Value, size_t row)> change) {
    sums.update(sum, [&](ArrayRef<Value> old) {
      return llvm::map_to_vector(llvm::seq(old.size()), [&](size_t number) {
        return change(old[number], rowOf(number));
      });
    });
  };
  Cursor rowCursor(*this, rowRing), cursor(*this, ring);
  forEachTile([&](Point corner) {
    corner[Contraction::Rows] =
        corner[Contraction::Rows] + getWarp() * warpRows;
    sums.clear();
    PerRow<Register> tops = {Register(math, real(-INFINITY)),
                             Register(math, real(-INFINITY))},
                     totals = {Register(math, real(0)),
                               Register(math, real(0))};
    Index rowStage = rowCursor.take();
    forEachKeyTile([&](Index first) {
      Index stage = cursor.take();
      SmallVector<Value> scores =
          multiplyKeys(rowCursor.locate(rowStage), cursor.locate(stage));
      cursor.release(stage);
      makeScores(scores, corner, first);
      PerRow<Value> factors = weigh(scores, tops, totals);
      updateRows(Result, [&](Value sum, size_t row) {
        return math.mul(sum, factors[row]);
      });
      stage = cursor.take();
      multiplyValues(sums, scores, cursor.locate(stage));
      cursor.release(stage);
    });
    rowCursor.release(rowStage);

    // An infinite maximum makes both sums NaNs, as it does in the kernel's
    // text.
    PerRow<Value> top, invalid, total;
    for (size_t row : {0, 1}) {
      top[row] = tops[row].load();
      invalid[row] = math.sub(top[row], top[row]);
      total[row] = math.add(joinLanes(totals[row].load(), /*isMaximum=*/false),
                            invalid[row]);
    }
    updateRows(Result, [&](Value sum, size_t row) {
      return math.add(sum, invalid[row]);
    });
    updateRows(Top, [&](Value, size_t row) { return top[row]; });
    updateRows(Total, [&](Value, size_t row) { return total[row]; });
    sums.finish(corner, getWarp() * scratchBytes + scratch);
  });
}

void OnlineSoftmax::emit(const TensorSources &sources) {
  rows = addTile(sources[0], tileRows, depth);
  keys = addTile(sources[1], tileKeys, depth);
  values = addTile(sources[2], tile[1], tileKeys);
  scratchBytes =
      WarpSums::getScratchBytes(contraction, unit, {warpRows, tile[1]});
  int64_t stageBytes = std::max(keys.getBytes(), values.getBytes());
  int64_t stages =
      std::min((localBytes - rows.getBytes() - stageBarrierBytes -
                workingWarps * scratchBytes) /
                   (stageBytes + stageBarrierBytes),
               site.request.stages ? site.request.stages : maxStages);
  scratch = rows.getBytes() + stages * stageBytes;
  rowRing = {0, scratch + workingWarps * scratchBytes, rows.getBytes(), 1};
  ring = {rows.getBytes(), rowRing.barriers + stageBarrierBytes, stageBytes,
          stages};
  run(
      {rowRing, ring}, /*isLarge=*/true, [&] { produce(); },
      [&] { consume(); });
}

void launchOnlineSoftmax(const MatrixSite &site, Index units, Value isShort) {
  withTensorSources(
      site, allOf(site.host.math, {units.isAbove(0), isShort}),
      [&](const TensorSources &sources) {
        OnlineSoftmax(site, units).emit(sources);
      },
      site.emitPlain);
}

} // namespace mlir::loopy
