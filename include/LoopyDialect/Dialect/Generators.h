// The counter-based generators of `loopy.random`, by their names.

#ifndef LOOPYDIALECT_DIALECT_GENERATORS_H
#define LOOPYDIALECT_DIALECT_GENERATORS_H

#include "mlir/IR/BuiltinTypes.h"

namespace mlir::loopy {

struct Generator {
  /// Otherwise it is Threefry.
  bool isPhilox;
  /// The words of a counter, and the bits of each.
  unsigned words, bits;
  /// The bits of the real numbers that it gives, or 0 for integers.
  unsigned realBits;

  /// Reads `philox4x32`, `threefry2x64_f64` and the like.
  static std::optional<Generator> parse(StringRef name);
  unsigned getKeyWords() const { return isPhilox ? words / 2 : words; }
  /// From the counter and the key to the numbers and the next counter.
  FunctionType getType(MLIRContext *context) const;
};

} // namespace mlir::loopy

#endif
