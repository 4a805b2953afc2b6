// The parts of a function for Hopper's `wgmma` and its copy engine, TMA.
//
// One group stays on each multiprocessor, and takes tile after tile. It has
// three *teams* of four warps. One work-item of the first has the engine fill
// rings of stages, and each of the other two multiplies 64 rows. The engine
// fills with zeros what lies beyond an edge.

#ifndef LOOPY_LIB_CONVERSION_MATRIXUNITS_HOPPERFUNCTION_H
#define LOOPY_LIB_CONVERSION_MATRIXUNITS_HOPPERFUNCTION_H

#include "TensorSource.h"

namespace mlir::loopy::hopper {

constexpr int64_t localBytes = int64_t(227) * 1024, maxStages = 8;
constexpr int64_t teamItems = 128, teamRows = 64, warpRows = 16;
constexpr int64_t tileRows = 2 * teamRows, workingWarps = tileRows / warpRows;
/// The bytes of a tile's line, and of those that one instruction takes from it.
constexpr int64_t lineBytes = 128, instructionBytes = 32;
/// What the two barriers of a stage take.
constexpr int64_t stageBarrierBytes = 16;

/// A tile of an operand is a row of *boxes*. Each has `lines` of 128 bytes, in
/// the engine's swizzle for these.
struct BoxedTile {
  const TensorSource *source;
  int64_t lines, boxes;
  /// The parameter with its tensor map.
  Value map;

  int64_t getBytes() const { return boxes * lines * lineBytes; }
};

/// A stage has a barrier for being full and one for being empty, whose parities
/// flip on each lap of the ring.
struct Ring {
  /// Where its stages and its barriers start in local memory.
  int64_t start, barriers;
  int64_t stageBytes, stages;
};

class Function : public TileFunction {
public:
  /// Its tiles have `columns`, and the device has `units` multiprocessors.
  Function(const MatrixSite &site, const Twine &suffix, int64_t columns,
           Index units);

  /// A tile of `source` with `length` rows or columns, and `depth` terms.
  BoxedTile addTile(const TensorSource &source, int64_t length, int64_t depth);

  /// Builds the teams, and launches the function. `isLarge` gives those that
  /// multiply 232 registers instead of 168.
  void run(ArrayRef<Ring> rings, bool isLarge, function_ref<void()> produce,
           function_ref<void()> consume);
  void forEachTile(function_ref<void(Point)> body);

  /// The address of byte `offset` of local memory.
  Index locate(int64_t offset);
  /// Has the engine copy the tile at `point`, and tell `barrier`.
  void copy(const BoxedTile &tile, const Point &point, Index target,
            Index barrier);
  /// Tells `wgmma` about the terms of instruction number `part` in a tile.
  Value describe(const BoxedTile &tile, Index start, int64_t part);
  /// Starts one `wgmma` on 64 rows. `left` is a description or four registers.
  /// Without `sums`, those start as zeros.
  SmallVector<Value> multiply(ArrayRef<Value> left, bool transposesLeft,
                              Value right, bool transposesRight,
                              int64_t columns, ArrayRef<Value> sums);
  /// These stand before and after a batch of them.
  void startBatch();
  void commitBatch();
  void waitForBatches(int64_t left);
  /// Keeps LLVM from moving the uses of `values` above this point, or what
  /// computes them below it.
  SmallVector<Value> pin(ArrayRef<Value> values);

  /// The number of a warp that multiplies, and of its team.
  Index getWarp() { return (item - teamItems) / unit.lanes; }
  Index getTeam() { return item / teamItems - 1; }

  const MatrixUnit unit;
  const Extent tile;

private:
  Index groups;
  Index tileCount, groupCount;
  SmallVector<int64_t> mapParameters;
  SmallVector<Attribute> mapDescriptions;
};

/// Where one side stands in a ring.
class Cursor {
public:
  Cursor(Function &function, const Ring &ring)
      : function(function), ring(ring), turns(function.math) {}

  /// Waits until the next stage is empty, and has it filled with `tiles`.
  void fill(ArrayRef<BoxedTile> tiles, const Point &point);
  /// Waits until the next stage is full, and gives its number.
  Index take() { return advance(/*isFull=*/true); }
  /// Says that the warp is done with a stage, if `test` holds.
  void release(Index stage, Value test = {});
  Index locate(Index stage) {
    return function.locate(ring.start) + stage * ring.stageBytes;
  }

private:
  Index advance(bool isFull);

  Function &function;
  Ring ring;
  /// The stages that have been used, modulo two laps.
  LoopCounter turns;
};

} // namespace mlir::loopy::hopper

#endif
