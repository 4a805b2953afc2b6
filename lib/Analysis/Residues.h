// What subscripts leave when they are divided, which tells interleaved accesses
// apart without isl.

#ifndef LOOPY_LIB_ANALYSIS_RESIDUES_H
#define LOOPY_LIB_ANALYSIS_RESIDUES_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

/// An integer is `value` plus a multiple of `modulus`, which is 0 for a
/// constant and 1 if nothing is known. `4*i + 8*n + 5` has 4 and 1.
struct Residue {
  int64_t modulus = 1, value = 0;

  /// The same by a divisor of the modulus.
  int64_t reduce(int64_t divisor) const {
    return divisor ? llvm::mod(value, divisor) : value;
  }
};

Residue residueOf(Value index);

} // namespace mlir::loopy

#endif
