// Finds which axes the integers in an input are subscripts of, so that
// `loopy-run --random` can draw them from as wide a range as is valid.

#ifndef LOOPY_LIB_TARGET_LIBRARY_SUBSCRIPTS_H
#define LOOPY_LIB_TARGET_LIBRARY_SUBSCRIPTS_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

using IndexedAxes = SetVector<std::pair<VariableOp, unsigned>>;

/// The axes whose subscript is an element of `input`, or a copy of one. Nothing
/// if one may reach a subscript or a loop's bound in any other way.
std::optional<IndexedAxes> findIndexedAxes(VariableOp input);

} // namespace mlir::loopy

#endif
