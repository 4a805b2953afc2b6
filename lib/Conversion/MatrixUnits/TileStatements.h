// Lowers the expressions of a contraction at its points, a run of neighbours at
// a time.

#ifndef LOOPY_LIB_CONVERSION_MATRIXUNITS_TILESTATEMENTS_H
#define LOOPY_LIB_CONVERSION_MATRIXUNITS_TILESTATEMENTS_H

#include "../../CodeGen/Emitter.h"
#include "Index.h"
#include "LoopyDialect/Analysis/Contraction.h"

namespace mlir::loopy {

class TileStatements {
public:
  using Operand = Contraction::Operand;
  using Sweep = Contraction::Sweep;

  /// `width` points from `point` on along `axis`, and what has been read for
  /// each of them ahead of its use.
  struct Run {
    Point point;
    unsigned axis;
    int64_t width;
    SmallVector<std::pair<LoadOp, SmallVector<Value>>, 2> reads = {};
  };

  TileStatements(Emitter &emitter, const Contraction &contraction);

  /// The lengths of the result's axes, or of all axes of a sweep in the batch
  /// of `point`.
  Point getLengths();
  Point getLengths(const Sweep &sweep, const Point &point);
  Index getLength(const Contraction::Axis &axis);
  /// Whether `point` lies in the `shape`, if there is one.
  Value isInShape(const Point &point);

  /// These are for an access that has strides. One of `operand` has its terms.
  Value arrayOf(Operation *access);
  Index strideOf(Operation *access, unsigned axis);
  Index positionOf(Operation *access, const Point &point,
                   const Sweep *sweep = nullptr,
                   const Operand *operand = nullptr);
  /// Whether each run of `width` along `axis` that starts at a multiple of
  /// `width` is aligned.
  Value isAligned(Operation *access, unsigned axis, int64_t width,
                  const Sweep *sweep = nullptr,
                  const Operand *operand = nullptr);

  /// An operand along `run`, in two steps. With a width above 1, its contiguous
  /// reads must be aligned.
  void read(const Sweep &sweep, const Operand &operand, Run &run);
  SmallVector<Value> evaluate(const Sweep &sweep, const Operand &operand,
                              const Run &run);

  /// A softmax's score, if its inner sum is `sum`. `point` ends with the key.
  Value evaluateScore(const Point &point, Value sum);

  /// The accesses of the epilogue that a run along the columns makes at once.
  ArrayRef<Operation *> getMerged() const { return merged.getArrayRef(); }
  /// The epilogue in the same way. `sums` has a run for each of the sums.
  void read(Run &run);
  void finish(const Run &run, ArrayRef<Value> sums);

private:
  Index evaluate(const isl::PwAff &function);
  void bind(const Point &point, const Sweep *sweep = nullptr,
            const Operand *operand = nullptr);
  /// Moves to one point of `run`.
  void enter(const Run &run, int64_t lane, const Sweep *sweep = nullptr,
             const Operand *operand = nullptr);
  /// Starts an instruction at such a point.
  void recall(const Run &run, int64_t lane);
  void read(LoadOp load, Run &run, const Sweep *sweep, const Operand *operand);
  Value multiply(ArrayRef<Value> factors, Value product = {});
  Value convertTo(Value value, Type type);

  Emitter &emitter;
  Arithmetic &math;
  Statements &statements;
  const Contraction &contraction;
  DenseMap<isl_pw_aff *, SetExpression> expressions;
  SetExpression shape;
  /// The epilogue's reads that may come first, and its stores that may come
  /// last.
  SmallVector<LoadOp> early;
  SetVector<Operation *> merged;
};

} // namespace mlir::loopy

#endif
