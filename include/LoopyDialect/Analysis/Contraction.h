// A launch that is sums of products, as the matrix units need to see it.
//
//   for batches, row, column
//     sum = 0
//     for terms
//       sum = sum + left(batches, row, terms) * right(batches, column, terms)
//     the epilogue, which reads `sum`
//
// A *point* has a coordinate from 0 for each axis: the rows, the columns, the
// batches, and within a sweep its terms.

#ifndef LOOPYDIALECT_ANALYSIS_CONTRACTION_H
#define LOOPYDIALECT_ANALYSIS_CONTRACTION_H

#include "LoopyDialect/Analysis/KernelSets.h"

namespace mlir::loopy {

/// On the `l.0` iname of a launch that is meant for the matrix units. It holds
/// a `MatrixRequest`.
constexpr StringLiteral matrixMark = "loopy.matrix_units";
/// The length of both local axes of such a launch.
constexpr int64_t plainTile = 16;

/// Starts a message about why the matrix units cannot be used.
using Refusal = function_ref<InFlightDiagnostic(Location)>;

struct MatrixRequest {
  /// Empty, or the most rows, columns and terms of a tile.
  SmallVector<int64_t, 3> tile;
  /// 0 leaves the choice to lowering.
  int64_t stages = 0;
  bool allowsTf32 = false;

  Attribute toAttribute(MLIRContext *context) const;
  static MatrixRequest read(Attribute mark);
  LogicalResult check(Location loc, Refusal refuse) const;
};

struct Contraction {
  enum : unsigned { Rows, Columns, FirstBatch };

  struct Axis {
    /// For the rows and the columns the value is `iname + plainTile * outer`.
    Value iname, outer;
    /// Functions of the arguments and the host's loops. The length of a term's
    /// axis may also depend on the batches, and then it `varies`.
    isl::PwAff first, length;
    bool varies = false;
    /// The most that the length can be.
    std::optional<int64_t> bound;
  };

  struct Operand {
    /// `Rows`, `Columns`, or the axis of the keys.
    unsigned side;
    /// Their product is exact in `element`, unless that is `float32`.
    SmallVector<Value> factors;
    bool isNegated = false;
    /// What its own instruction calls the terms of the sweep.
    SmallVector<Value> terms;
    /// The reads that it always makes, and that have `strides`.
    SmallVector<LoadOp> loads;
    /// Whether it is just the one of them.
    bool isPlain = false;
    /// Whether those are contiguous along the last term, rather than the side.
    bool runsAlongTerms = true;
    /// For each axis of the sweep, whether it varies along it.
    SmallVector<bool> uses;
  };

  struct Product {
    /// Positions in `Sweep::operands`, and in `sums`.
    unsigned left, right, sum;
  };

  /// The products whose terms have the same ranges.
  struct Sweep {
    /// The last is the one that tiles run along.
    SmallVector<Axis, 2> terms;
    SmallVector<Operand, 2> operands;
    SmallVector<Product> products;
  };

  struct Sum {
    VariableOp accumulator;
    /// The factors that are the same in all terms, and multiply the total.
    SmallVector<Value> scales;
  };

  /// The left operand is a softmax over keys. The first sweep then has the keys
  /// and the terms of a score, with operands for the rows and the keys. The
  /// second has the keys, and the right operand. The sums are the product, the
  /// maximum and the total of the weights.
  struct Softmax {
    /// An expression of `key` and of the first sweep's sum, `inner`.
    Value score, key;
    VariableOp inner;
    /// What the weights are rounded to.
    Type weight;
  };

  /// Reads `instructions`, which are those of one launch of a prepared kernel,
  /// each after what it depends on.
  static FailureOr<Contraction>
  find(KernelSets &sets, ArrayRef<InstructionOp> instructions,
       ValueRange hostLoops, const MatrixRequest &request, Refusal refuse);

  /// The position in a point of the axis that the tiles of `sweep` run along.
  unsigned depthOf(const Sweep &sweep) const {
    return axes.size() + sweep.terms.size() - 1;
  }
  /// Whether neighbours along `axis` are neighbours in memory.
  bool isContiguous(Operation *access, unsigned axis) const;

  /// The rows, the columns and the batches.
  SmallVector<Axis, 3> axes;
  /// Where the launch has a point.
  isl::Set context;
  /// The points, or null if they fill the box of `axes`.
  isl::Set shape;
  /// The type of all operands, and the one in which they are summed.
  Type element, total;
  /// Whether no product of two operands needs rounding.
  bool hasExactProducts = true;
  SmallVector<Sum, 1> sums;
  SmallVector<Sweep, 1> sweeps;
  std::optional<Softmax> softmax;
  SmallVector<InstructionOp> epilogue;
  /// For each access to a real array in global memory whose subscripts are
  /// linear and proved: the elements between neighbours along each axis.
  DenseMap<Operation *, SmallVector<AffineExpr>> strides;
};

} // namespace mlir::loopy

#endif
