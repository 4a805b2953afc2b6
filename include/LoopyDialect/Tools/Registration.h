// Adds this project to another MLIR compiler.

#ifndef LOOPYDIALECT_TOOLS_REGISTRATION_H
#define LOOPYDIALECT_TOOLS_REGISTRATION_H

#include "mlir/IR/DialectRegistry.h"

namespace mlir::loopy {

/// Adds the loopy dialect, the dialects that it lowers to, and the
/// `transform.loopy.*` ops.
void registerLoopyDialect(DialectRegistry &registry);

/// Adds the project's passes to MLIR's pass registry, for pipelines given as
/// text and for the transform ops. It may be called again, from any thread.
void registerLoopyPasses();

} // namespace mlir::loopy

#endif
