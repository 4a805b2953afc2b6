// Bounds a device function's index arithmetic, and does it in 32 bits.

#ifndef LOOPY_LIB_CONVERSION_GPUCOMMON_NARROWINDICES_H
#define LOOPY_LIB_CONVERSION_GPUCOMMON_NARROWINDICES_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "llvm/ADT/SetVector.h"

#include <map>

namespace mlir::loopy {

/// Covers the `index` values that follow from the grid and from arguments.
/// What depends on data keeps 64 bits.
class NarrowIndices {
public:
  /// `launch` is the only one of `function`.
  NarrowIndices(gpu::GPUFuncOp function, gpu::LaunchFuncOp launch);

  /// Whether they fit in 32 bits whatever the launch is given.
  bool alwaysFit() const;
  /// Adds to the test that `value` is at most `most`. Fails if the launch's
  /// arguments cannot tell.
  LogicalResult assumeAtMost(Value value, int64_t most);
  /// Builds the host's test that they fit.
  Value buildTest(ImplicitLocOpBuilder &b) const;
  /// Changes the function, which is then right only where that test holds.
  void narrow();

private:
  /// A limit of a magnitude: a polynomial with positive coefficients in the
  /// magnitudes of `symbols`.
  using Bound = std::map<SmallVector<unsigned, 4>, double>;

  Bound boundOfHost(Value value);
  std::optional<Bound> boundOfArithmetic(Operation *op) const;
  void visit(Operation *op, gpu::LaunchFuncOp launch);
  /// Fails if the value is sure to be too large.
  LogicalResult record(Value value, Bound bound);

  SetVector<Value> symbols;
  DenseMap<Value, Bound> bounds;
  /// A limit of all `index` values that have one.
  Bound overall;
  SmallVector<std::pair<Bound, double>, 0> assumed;
  /// The operations to do in 32 bits, operands first.
  SetVector<Operation *> operations;
};

} // namespace mlir::loopy

#endif
