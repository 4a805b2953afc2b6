// Puts the lowered CPU form on a processor's vector unit.

#ifndef LOOPYDIALECT_CONVERSION_VECTORLANES_H
#define LOOPYDIALECT_CONVERSION_VECTORLANES_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::loopy {

struct VectorUnit {
  /// The width of a register.
  unsigned bits = 128;
  /// Whether one instruction can load or store only some of the lanes.
  bool hasMaskedAccess = false;
  /// The letter of the instruction set in the names of the C library's vector
  /// functions, or 0 if there are none.
  char mathVariant = 0;
  /// Whether it has instructions to gather and to scatter.
  bool hasGathers = false;
};

/// Runs iterations as the lanes of vectors, where that is estimated to be
/// faster: the work-items of local axes, and independent iterations of the
/// loops that LLVM's vectorizer misses. Of the latter, those with math
/// functions need `fastMath`, since vector functions round differently.
void vectorizeLoops(ModuleOp module, const VectorUnit &unit, bool fastMath);

/// Replaces math functions of vectors by calls of glibc's vector functions,
/// where this machine has them.
void callVectorMath(ModuleOp module, const VectorUnit &unit);

} // namespace mlir::loopy

#endif
