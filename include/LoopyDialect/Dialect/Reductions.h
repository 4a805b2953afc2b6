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

/// Marks a value that was stored before it was inlined, so that it must not
/// fuse with what uses it.
constexpr StringLiteral roundedMark = "loopy.rounded";

/// Whether a sum of `dtype` can be so long that adding a term changes nothing.
bool mayStall(Type dtype);

/// Whether it is `argmin` or `argmax`, which have an index after their value.
bool isArgumentReduction(ReductionKind kind);
/// Whether it has a flag after its values, which starts a new segment.
bool isSegmented(ReductionKind kind);
/// What combines the values within a segment; otherwise `kind`.
ReductionKind withoutSegments(ReductionKind kind);
/// The other way. Nothing for `argmin`, `argmax` and what is segmented.
std::optional<ReductionKind> withSegments(ReductionKind kind);
/// Whether the op's own regions say how to combine, and how many values.
bool isUserDefined(ReductionKind kind);
/// Whether a built-in kind has a second result: an index or a segment flag.
bool hasTwoResults(ReductionKind kind);

/// Whether `op` is part of a user's combiner or neutral element.
bool isInDefinition(Operation *op);

using BuildNeutral = function_ref<SmallVector<Value>(OpBuilder &)>;
using BuildCombination = function_ref<SmallVector<Value>(
    OpBuilder &, ValueRange earlier, ValueRange later)>;
/// Fills the regions of a new, user-defined `op` whose values have `types`.
void defineCombiner(CollectiveOpInterface op, TypeRange types,
                    BuildCombination combine, BuildNeutral neutral);

// These two take built-in kinds. `CollectiveOpInterface` has them for all.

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
