// The transformations as `transform.loopy.*` ops.

#ifndef LOOPYDIALECT_TRANSFORMS_TRANSFORMOPS_H
#define LOOPYDIALECT_TRANSFORMS_TRANSFORMOPS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::loopy {

/// Adds the ops to the transform dialect, once a context loads that.
void registerTransformOps(DialectRegistry &registry);

/// Erases the transform scripts that stand beside the kernels of `module`.
void eraseTransformScripts(ModuleOp module);

} // namespace mlir::loopy

#endif
