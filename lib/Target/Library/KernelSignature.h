// Describes a module's entry points for the runtime.

#ifndef LOOPY_LIB_TARGET_LIBRARY_KERNELSIGNATURE_H
#define LOOPY_LIB_TARGET_LIBRARY_KERNELSIGNATURE_H

#include "LoopyDialect/Runtime/Signature.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::loopy {

using Signatures = std::vector<runtime::Signature>;

/// The signatures of the module's kernels. If it has none, those of its public
/// functions, whose arrays are flat, of unknown size, read and written.
FailureOr<Signatures> getSignatures(ModuleOp module);

} // namespace mlir::loopy

#endif
