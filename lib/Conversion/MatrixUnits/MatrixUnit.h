// The instructions by which a warp multiplies small matrices, and where they
// keep each element.
//
// All of them work on *blocks*. A block of an operand has `block` rows (or
// columns) and `4 * run` terms, and each lane holds `run` neighbouring terms of
// one row in one register. A block of sums is `block` by `block`.

#ifndef LOOPY_LIB_CONVERSION_MATRIXUNITS_MATRIXUNIT_H
#define LOOPY_LIB_CONVERSION_MATRIXUNITS_MATRIXUNIT_H

#include "Index.h"

namespace mlir::loopy {

/// A tile of an operand in local memory.
struct LocalTile {
  Value memory;
  /// In elements: where it starts, and the distance between its lines.
  Index start;
  int64_t pitch;
  /// Whether a line holds the terms of one row, or one term of all rows.
  bool runsAlongTerms;

  Index positionOf(Index row, Index term) const {
    return start + (runsAlongTerms ? row * pitch + term : term * pitch + row);
  }
};

/// NVIDIA's number for `chip`, such as 90, or 0 if it is not theirs.
unsigned getNvidiaVersion(StringRef chip);

struct MatrixUnit {
  /// The instruction of `chip` for operands of `element`, if it has one.
  static std::optional<MatrixUnit> find(StringRef chip, Type element);

  int64_t getElementBytes() const;
  /// The terms of one instruction.
  int64_t getDepth() const { return 4 * run * termBlocks; }
  /// What a warp's rows and columns must be multiples of.
  int64_t getGranule(bool ofRows) const {
    return block * std::max(termBlocks, ofRows ? rowBlocks : 1);
  }
  int64_t getSumsInLane() const { return block * block / lanes; }
  /// A distance between lines of `length` elements at which reading blocks
  /// meets no bank conflict.
  int64_t getPitch(int64_t length, bool runsAlongTerms) const;

  /// The registers of `length` rows of `tile` from `row` on, for one
  /// instruction's terms from `term` on, by row blocks and then term blocks.
  SmallVector<Value> load(Arithmetic &math, const LocalTile &tile, Index lane,
                          Index row, int64_t length, int64_t term) const;
  /// One instruction. Its registers are in the order of `load`, and its sums by
  /// row blocks.
  SmallVector<Value> multiply(Arithmetic &math, ArrayRef<Value> left,
                              ArrayRef<Value> right,
                              ArrayRef<Value> sums) const;
  /// The row and the column in its block of a lane's sum number `number`.
  std::pair<Index, Index> locateSum(Index lane, int64_t number) const;

  bool isAmd;
  std::string intrinsic;
  Type element;
  /// The type in which the intrinsic takes a register.
  Type word;
  int64_t lanes, block, run;
  /// The blocks of an instruction's left operand. Its right one has one block
  /// of columns.
  int64_t rowBlocks = 1, termBlocks = 1;
  /// The local memory that a group can count on.
  int64_t localBytes = 0;
};

} // namespace mlir::loopy

#endif
