// NumPy's .npy format.

#ifndef LOOPY_TOOLS_RUN_NPY_H
#define LOOPY_TOOLS_RUN_NPY_H

#include "Array.h"

#include <iosfwd>

namespace mlir::loopy::runtime {

/// Reads versions 1 to 3, in either order and byte order. A failure's message
/// does not name the file.
Status readNpy(std::istream &in, Array &array);

/// NumPy has no `bfloat16`, so that is written as `float32`.
Status writeNpy(std::ostream &out, const Array &array);

} // namespace mlir::loopy::runtime

#endif
