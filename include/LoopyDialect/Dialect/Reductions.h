// The arithmetic of each kind of reduction.

#ifndef LOOPYDIALECT_DIALECT_REDUCTIONS_H
#define LOOPYDIALECT_DIALECT_REDUCTIONS_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

/// Marks an `argmin` or `argmax` whose inames are no longer in the order that
/// decides ties. Of equal values it keeps the one with the least index.
constexpr StringLiteral tiesByIndex = "loopy.ties_by_index";

/// Marks a temporary that holds a sum, whose terms may be grouped in any way.
constexpr StringLiteral accumulatorMark = "loopy.accumulator";

/// Whether a sum of `dtype` can be so long that adding a term changes nothing.
bool mayStall(Type dtype);

/// Whether the reduction has a second result: an index or a segment flag.
bool hasTwoResults(ReductionKind kind);

/// The results of reducing nothing. `argmin` and `argmax` give the index -1,
/// and for any further types, which are keys, the largest value.
SmallVector<Value> buildNeutral(OpBuilder &builder, Location loc,
                                ReductionKind kind, bool isUnsigned,
                                TypeRange types);

/// Combines the results so far with the next values. For `argmin` and `argmax`
/// a tie goes to `earlier` (unless that is still neutral) or, if keys follow
/// the index, to the least keys. A NaN wins only against the neutral results.
SmallVector<Value> buildCombination(OpBuilder &builder, Location loc,
                                    ReductionKind kind, bool isUnsigned,
                                    ValueRange earlier, ValueRange later);

} // namespace mlir::loopy

#endif
