// Functions on the bits of integers, in the few ops that every back end has.

#ifndef LOOPY_LIB_CODEGEN_BITS_H
#define LOOPY_LIB_CODEGEN_BITS_H

#include "Arithmetic.h"
#include "LoopyDialect/Dialect/Generators.h"

namespace mlir::loopy {

/// The ones in `value`, or else its leading zeros.
Value buildBitCount(Arithmetic &math, Value value, bool countsOnes);

/// The upper half of the product.
Value buildHighProduct(Arithmetic &math, Value a, Value b, bool isUnsigned);

/// The results of a `loopy.random`.
SmallVector<Value> buildRandom(Arithmetic &math, Generator generator,
                               ArrayRef<Value> words);

} // namespace mlir::loopy

#endif
