// Rewrites a formula with conditions into as few cases as it needs.

#ifndef LOOPYDIALECT_LIB_POLYHEDRAL_PIECEWISE_H
#define LOOPYDIALECT_LIB_POLYHEDRAL_PIECEWISE_H

#include "FormulaSets.h"

namespace mlir::loopy {

/// A formula that equals `formula` in the context of `sets`. If there are too
/// many cases, or isl gives up, it is `formula` itself.
Formula mergeCases(const Formula &formula, FormulaSets &sets);

} // namespace mlir::loopy

#endif
