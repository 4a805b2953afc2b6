// Takes flat subscripts such as `i*m + j` apart.

#ifndef LOOPY_LIB_ANALYSIS_DIGITS_H
#define LOOPY_LIB_ANALYSIS_DIGITS_H

#include "LoopyDialect/Analysis/Accesses.h"

namespace mlir::loopy {

/// Affine subscripts that are equal exactly where the accesses' own are. One
/// that could not be taken apart is null.
struct MatchedDigits {
  SmallVector<isl::PwAff> subscriptsOfA, subscriptsOfB;
};

/// Where `0 <= j < m`, the subscript `i*m + j` has the digits `i` and `j`.
/// Nothing unless both accesses have such a subscript with the same radices.
std::optional<MatchedDigits> matchDigits(KernelSets &sets, const Access &a,
                                         const Access &b);

} // namespace mlir::loopy

#endif
