// Builds a copy of a loop with independent iterations that runs several of them
// in step, one in each lane of a vector, and estimates the gain.

#ifndef LOOPY_LIB_CONVERSION_VECTORLANES_WIDENER_H
#define LOOPY_LIB_CONVERSION_VECTORLANES_WIDENER_H

#include "LoopyDialect/Conversion/VectorLanes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::loopy {

/// What one scalar value has become. It is uniform (`first` alone), linear
/// (`first + lane * stride`) or varying (`vector`).
struct Lanes {
  Value first, stride, vector;
  /// What a varying integer usually grows by from lane to lane, as `i % n`
  /// does by 1.
  std::optional<int64_t> usualStride;

  bool isUniform() const { return first && !stride; }
  static Lanes varying(Value vector) { return {{}, {}, vector}; }
};

/// These may trap, though upstream calls some of them pure.
bool isIntegerDivision(Operation *op);

/// Code under a mask runs only if some lane is active. So a uniform operation
/// is one that the scalar loop does too, and needs no mask. What an inactive
/// lane holds may be poison, and must reach no mask, divisor or branch.
class Widener {
public:
  /// Each lane gets its own copy of the arrays in `own`.
  Widener(scf::ForOp loop, int64_t width, const VectorUnit &unit,
          DenseSet<Value> own)
      : loop(loop), width(width), unit(unit), own(std::move(own)),
        b(loop.getLoc(), loop) {}

  /// Builds the copy, apart from the function, for the loop's iterations from
  /// `begin` up to `end`. Unless `isWhole` says that these fill their vectors,
  /// the last vector is masked.
  void build(Value begin, Value end, bool isWhole);
  /// The estimated time of the loop over that of the copy, or 0 if the loop
  /// holds something that has no vector form.
  double getSpeedup() const;
  /// What the lanes' own copies of private arrays take.
  int64_t getStackBytes() const { return stackBytes; }
  /// Puts the copy before the loop.
  void insert();

private:
  Lanes lanesOf(Value source) const;
  Value vectorOf(const Lanes &lanes);
  Value vectorOf(Value source) { return vectorOf(lanesOf(source)); }
  /// The value in one lane.
  Value laneOf(const Lanes &lanes, OpFoldResult lane);
  VectorType wide(Type element) const {
    return VectorType::get(width, element);
  }
  Value integer(Type type, int64_t value);
  Value splat(Value scalar);
  Value zeros(Type element);
  Value laneNumbers(Type element);
  /// `vector` in the active lanes, and `otherwise` in the rest.
  Value whereActive(Value vector, Value otherwise);
  /// The lanes whose number is less than `count`.
  Value firstLanes(Value count);
  /// Builds an `scf.if` whose branches give the results.
  SmallVector<Value> choose(Value test, function_ref<SmallVector<Value>()> yes,
                            function_ref<SmallVector<Value>()> no);

  void widenBlock(Block &block);
  void widenOp(Operation *op);
  std::optional<Lanes> asLinear(Operation *op);
  std::optional<Lanes> asBoundsTest(Operation *op);
  std::optional<int64_t> usualStrideOf(Operation *op) const;
  void widenElementwise(Operation *op);
  void widenUniformIf(scf::IfOp choice);
  void widenVaryingIf(scf::IfOp choice);
  void widenCheck(scf::IfOp check);
  void widenLoop(scf::ForOp inner);
  /// One loop for `inner`. Its variable, plus `start` if there is one, is that
  /// of `inner`. If there are `spans`, each lane stops at its own.
  SmallVector<Value> copyLoop(scf::ForOp inner, Value begin, Value end,
                              ValueRange initial, const Lanes *start = nullptr,
                              Value spans = {});
  void runLaneByLane(Operation *op);

  void widenLoad(memref::LoadOp load);
  void widenStore(memref::StoreOp store);
  /// The array with a copy of a private one for each lane, and the position in
  /// it. The copies are interleaved.
  std::pair<Value, Lanes> privateAddress(Value memref, Value index);
  Value loadAdjacent(Value memref, Value first);
  void storeAdjacent(Value vector, Value memref, Value first);
  Value loadApart(Value memref, const Lanes &index);
  void storeApart(Value vector, Value memref, const Lanes &index);
  /// Whether a varying index happens to be `first + lane`, and that `first`.
  std::pair<Value, Value> testAdjacent(const Lanes &index);
  /// The lanes of the scalar accesses that stand for a vector's, or none if a
  /// gather or a scatter is better. The last active lane replaces the inactive.
  SmallVector<OpFoldResult> chooseScalarLanes(const Lanes &index);

  /// Counts `scalar` for each lane, against `vector` for all of them.
  void charge(double scalar, double vector);
  double registersOf(Type element) const;

  scf::ForOp loop;
  int64_t width;
  VectorUnit unit;
  DenseSet<Value> own;
  ImplicitLocOpBuilder b;
  /// The wide private arrays, and the new loop.
  Block arrays, code;
  DenseMap<Value, Lanes> values;
  llvm::MapVector<Value, Value> privateArrays;
  /// The active lanes, or null for all.
  Value mask;
  /// For each mask, what `chooseScalarLanes` gives.
  DenseMap<Value, SmallVector<OpFoldResult>> standIns;
  /// How often the current block runs, in the loop and in the copy.
  double scalarWeight = 1, vectorWeight = 1;
  double scalarCost = 0, vectorCost = 0;
  int64_t stackBytes = 0, unrolledAccesses = 0;
  bool isPossible = true;
};

} // namespace mlir::loopy

#endif
