// Finds the alignment of a device function's accesses, so that neighbouring
// ones can merge into accesses of up to 16 bytes.

#ifndef LOOPY_LIB_CONVERSION_GPUCOMMON_ALIGNMENT_H
#define LOOPY_LIB_CONVERSION_GPUCOMMON_ALIGNMENT_H

#include "LoopyDialect/Conversion/IndexPolynomial.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::loopy {

class AccessAlignment {
public:
  explicit AccessAlignment(gpu::GPUFuncOp function);

  /// What some arguments must be multiples of: an array's address in bytes, or
  /// an integer. Only those are listed that make some access wider.
  const llvm::MapVector<BlockArgument, int64_t> &getDivisors() const {
    return divisors;
  }

  /// Rewrites each index as a base that neighbours share plus a constant.
  void shareBases();

  /// Writes on each access the alignment that follows from those.
  void annotate() const;

private:
  /// The accesses to one array whose indices differ by constants.
  struct Family {
    Value array;
    IndexPolynomial base;
    SmallVector<std::pair<Operation *, int64_t>> members;
  };

  /// Asks for what aligns `family` to `width` elements, if anything does.
  LogicalResult tryWidth(const Family &family, int64_t width);
  /// The factors of a term that are arguments.
  SmallVector<BlockArgument> argumentsOf(const IndexMonomial &term) const;
  /// A power of two that divides a term, at most 16.
  int64_t divisorOf(const IndexMonomial &term, int64_t coefficient) const;

  gpu::GPUFuncOp function;
  IndexPolynomials polynomials;
  SmallVector<Family> families;
  llvm::MapVector<BlockArgument, int64_t> divisors;
};

} // namespace mlir::loopy

#endif
