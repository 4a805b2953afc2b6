// The least and greatest values over a set, whatever its parameters.

#ifndef LOOPYDIALECT_POLYHEDRAL_EXTREMA_H
#define LOOPYDIALECT_POLYHEDRAL_EXTREMA_H

#include "LoopyDialect/Polyhedral/Isl.h"

namespace mlir::loopy::isl {

// Never call isl's own functions for these: isl 0.25 counts an empty first
// part of a union as the value 0. The result is NaN for an empty set, and
// infinite where there is no bound.

Val least(const Set &set, const Aff &function);
Val greatest(const Set &set, const Aff &function);
Val least(const Set &set, unsigned dimension = 0);
Val greatest(const Set &set, unsigned dimension = 0);

/// A superset with plain bounds, for a set whose own take several divisions, or
/// one and cases, which makes each question about them slow. Null for any other
/// set, or if there are none.
Set findPlainerHull(const Set &set);

} // namespace mlir::loopy::isl

#endif
