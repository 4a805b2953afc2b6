// The shape of a variable and where its elements lie in memory.

#ifndef LOOPYDIALECT_DIALECT_LAYOUT_H
#define LOOPYDIALECT_DIALECT_LAYOUT_H

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/Value.h"

namespace mlir::loopy {

/// An editable copy of a variable's layout. Symbol `k` of each expression is
/// the scalar argument `parameters[k]`.
struct Layout {
  /// Entries of `axes` that are no nesting level.
  static constexpr int64_t vectorAxis = -1, separateAxis = -2;

  SmallVector<Value> parameters;
  SmallVector<AffineExpr> extents;
  /// The first extent is not known, and `extents[0]` means nothing.
  bool unsized = false;
  /// Each axis' nesting level, 0 being the fastest. Empty for C order.
  SmallVector<int64_t> axes;
  /// Strides that override `axes`, or empty.
  SmallVector<AffineExpr> strides;
  /// The position of the first element, or null for 0.
  AffineExpr offset;

  /// A C-order layout of constant extents.
  static Layout withExtents(MLIRContext *context, ArrayRef<int64_t> extents);

  /// The symbol for a scalar argument, which is added if it is new.
  AffineExpr symbolFor(Value parameter);
  /// The axes from the fastest to the slowest.
  SmallVector<unsigned> getAxisOrder() const;
  /// The distance in elements between neighbours along each axis.
  SmallVector<AffineExpr> getStrides() const;
  /// The number of elements to allocate. Meaningless if `unsized`.
  AffineExpr getSize(MLIRContext *context) const;
  /// That number, if it is a constant.
  std::optional<int64_t> getConstantSize(MLIRContext *context) const;
  /// Adds an axis at `position` that is slower than all others.
  void insertSlowestAxis(unsigned position, AffineExpr extent);
};

} // namespace mlir::loopy

#endif
