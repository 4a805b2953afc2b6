// Tries a user's combiner on a few numbers.

#ifndef LOOPY_LIB_LANGUAGE_COMBINERLAWS_H
#define LOOPY_LIB_LANGUAGE_COMBINERLAWS_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy::knl {

/// Warns at `loc` if the combiner `name` of `op` is not associative on them, or
/// not commutative although its kind says so.
void warnOfBrokenLaws(CollectiveOpInterface op, Location loc, StringRef name);

} // namespace mlir::loopy::knl

#endif
