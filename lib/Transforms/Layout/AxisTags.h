// The tags of `--tag-array-axes`, and the layout that they give.

#ifndef LOOPY_LIB_TRANSFORMS_LAYOUT_AXISTAGS_H
#define LOOPY_LIB_TRANSFORMS_LAYOUT_AXISTAGS_H

#include "LoopyDialect/Dialect/Names.h"

namespace mlir::loopy {

/// The layout that `tags` give `array`. Its `axes` are in the order of its
/// strides, as far as that can be told.
FailureOr<Layout> layoutFromTags(VariableOp array, const KernelNames &names,
                                 ArrayRef<std::string> tags);

/// The value of `size` when every argument is large and each is different.
double typicalValue(AffineExpr size);

} // namespace mlir::loopy

#endif
