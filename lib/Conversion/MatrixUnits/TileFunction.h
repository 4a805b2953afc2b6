// What the device functions of a contraction have in common: their frame, the
// order of tiles, a warp's sums, and the epilogue.

#ifndef LOOPY_LIB_CONVERSION_MATRIXUNITS_TILEFUNCTION_H
#define LOOPY_LIB_CONVERSION_MATRIXUNITS_TILEFUNCTION_H

#include "LoopyDialect/Conversion/MatrixMarks.h"
#include "MatrixLaunch.h"
#include "MatrixUnit.h"
#include "TileStatements.h"

namespace mlir::loopy {

/// Rows and columns.
using Extent = std::array<int64_t, 2>;

/// A contraction, at the place where the host launches it.
struct MatrixSite : LaunchSite {
  const Contraction &contraction;
  const MatrixRequest &request;
  TileStatements &onHost;

  /// The most that a tile needs along the rows, the columns or (at 2) the
  /// terms.
  std::optional<int64_t> getLimit(unsigned axis) const;
  /// On the host: the tiles of `tile` in all batches.
  Index countTiles(Extent tile) const;
};

/// The axis along which the lines of an operand's tile run, and its other one.
std::pair<unsigned, unsigned> axesOf(const Contraction &contraction,
                                     const Contraction::Sweep &sweep,
                                     unsigned side, bool runsAlongTerms);

/// Counts through the tiles of a sweep's terms, and starts again after the
/// last.
class TermCounter {
public:
  /// `lengths` are those of the terms.
  TermCounter(Arithmetic &math, ArrayRef<Index> lengths, int64_t depth);

  Index getSteps() const { return steps; }
  /// Adds the coordinates of the current tile to `point`, and moves on.
  Point takeNext(Point point) const;

private:
  Arithmetic &math;
  Point lengths;
  int64_t depth;
  Index steps;
  SmallVector<LoopCounter> digits;
};

class TileFunction : public DeviceEmitter {
public:
  /// Adds a function of `items` work-items, named with `suffix`.
  TileFunction(const MatrixSite &site, const Twine &suffix, bool isForHopper,
               int64_t items);

  /// Ends the function, and launches it from where the host stands.
  gpu::LaunchFuncOp launchGroups(ArrayRef<Index> groups);

  Index constant(int64_t number) { return {math, number}; }
  Index getGroup(unsigned axis);
  void forRange(Index begin, Index end, Index step,
                function_ref<void(Index)> body);
  void forRange(Index end, function_ref<void(Index)> body) {
    forRange(constant(0), end, constant(1), body);
  }

  /// Gives the group its local memory, and then a view of all of it.
  void reserve(int64_t bytes);
  Value viewAs(Type element);

  /// The first point of tile number `number`.
  Point locateTile(Index number, Extent tile);

  const MatrixSite &site;
  const Contraction &contraction;
  TileStatements tiles;
  /// The work-item's number, and how many the group has.
  Index item;
  int64_t items;

private:
  Value memory;
  DenseMap<Type, Value> views;
};

/// The sums that the lanes of a warp hold for `span` rows and columns.
class WarpSums {
public:
  WarpSums(TileFunction &function, const MatrixUnit &unit, Extent span);

  /// The local memory that a warp's epilogue needs.
  static int64_t getScratchBytes(const Contraction &contraction,
                                 const MatrixUnit &unit, Extent span);

  void clear();
  /// Lets `change` replace the sums number `sum` in some blocks. They come by
  /// columns, then by rows.
  void update(unsigned sum, Extent firstBlock, Extent blocks,
              function_ref<SmallVector<Value>(ArrayRef<Value>)> change);
  /// The same for all blocks.
  void update(unsigned sum,
              function_ref<SmallVector<Value>(ArrayRef<Value>)> change) {
    update(sum, {0, 0}, {span[0] / unit.block, span[1] / unit.block}, change);
  }
  /// Runs the epilogue from `corner` on. The warp has the local memory from
  /// byte `scratch` on to itself.
  void finish(const Point &corner, Index scratch);

private:
  Index positionOf(unsigned sum, int64_t row, int64_t column, int64_t number);
  void putChunk(int64_t row, int64_t chunk, Index start);
  void takeChunk(const Point &corner, Index start, Value isAligned);
  void waitForWarp();

  TileFunction &function;
  Arithmetic &math;
  const Contraction &contraction;
  const MatrixUnit &unit;
  Extent span;
  /// The columns of a chunk, their pitch, and those that a lane takes at once.
  int64_t columns, pitch, width;
  Index lane;
  Value registers;
};

/// A function whose warps each run `mma.sync` or MFMA.
struct WarpVersion {
  MatrixUnit unit;
  bool isForHopper = false;
  /// For each operand of each sweep, whether it is fetched 16 bytes at a time.
  /// Empty in the version for any alignment.
  SmallVector<bool> isWide = {};
};
/// Marks the operands that may be wide, and gives the host's test that they
/// are.
Value widenOperands(const MatrixSite &site, WarpVersion &version);
/// Whether the smallest tiles fit in local memory.
bool fitsWarpPipeline(const MatrixSite &site, const WarpVersion &version);
void launchWarpPipeline(const MatrixSite &site, const WarpVersion &version);

/// Launches a version with `wgmma` and TMA where the device has `units`
/// multiprocessors that run it and the arguments suit it, and else `otherwise`.
void launchHopperPipeline(const MatrixSite &site, Index units,
                          function_ref<void()> otherwise);

/// The same for a softmax, if its sums are short. Its other version is the
/// plain launch.
void launchOnlineSoftmax(const MatrixSite &site, Index units, Value isShort);

} // namespace mlir::loopy

#endif
