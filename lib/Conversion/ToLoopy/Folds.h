// Finds the reductions in the body of a structured op.

#ifndef LOOPY_LIB_CONVERSION_TOLOOPY_FOLDS_H
#define LOOPY_LIB_CONVERSION_TOLOOPY_FOLDS_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace mlir::loopy {

/// An output that becomes `combiner(output, term)`.
struct OutputFold {
  Operation *combiner;
  Value term;
  ReductionKind kind;
  bool isUnsigned = false;

  static std::optional<OutputFold> match(linalg::LinalgOp op, unsigned output);
  /// Combines `old` with what `buildTerm` gives over `inames`.
  Value build(ImplicitLocOpBuilder &b, Value old, ValueRange inames,
              function_ref<Value(ImplicitLocOpBuilder &)> buildTerm) const;
};

/// Two outputs that keep one of the candidates and its place, as `argmax` does.
class Selection {
public:
  /// It tries the body on every order of a few values, NaN included, and takes
  /// it only if no grouping of the candidates changes what it keeps.
  static std::optional<Selection> match(linalg::LinalgOp op);

  /// Values of the body: the candidate and its place.
  SmallVector<Value, 2> terms;

  /// As for `OutputFold`, with both outputs in their order.
  SmallVector<Value>
  build(ImplicitLocOpBuilder &b, ValueRange old, ValueRange inames,
        function_ref<SmallVector<Value>(ImplicitLocOpBuilder &)> buildTerms)
      const;

private:
  bool findParts();
  SmallVector<Value> step(OpBuilder &b, ValueRange old, ValueRange next) const;
  bool findNeutral();

  mutable linalg::LinalgOp op;
  /// Which output is the place.
  unsigned place = 0;
  /// The ops that compare and choose.
  SmallVector<Operation *> steps;
  TypedAttr neutral;
};

} // namespace mlir::loopy

#endif
