// Compiles emitted C with the system's compiler, for a library to call.

#ifndef LOOPY_LIB_TARGET_LIBRARY_HOSTOBJECT_H
#define LOOPY_LIB_TARGET_LIBRARY_HOSTOBJECT_H

#include "LoopyDialect/Target/Library/Targets.h"
#include "LoopyDialect/Target/Source.h"

namespace mlir::loopy::source {

/// Returns an object file with the functions of `module`, which is lowered and
/// stays as it is. Offloaded code is built to run on the host.
FailureOr<DeviceCode> compileHostObject(ModuleOp module,
                                        const SourceOptions &source,
                                        const TargetOptions &options);

} // namespace mlir::loopy::source

#endif // LOOPY_LIB_TARGET_LIBRARY_HOSTOBJECT_H
