// The sequential kernels that `loopy-run --check` compares with.

#ifndef LOOPY_LIB_TARGET_LIBRARY_REFERENCE_H
#define LOOPY_LIB_TARGET_LIBRARY_REFERENCE_H

#include "KernelSignature.h"

#include "LoopyDialect/Target/Library/History.h"

namespace mlir::loopy {

struct ReferenceModule {
  OwningOpRef<ModuleOp> lowered;
  Signatures signatures;
};

/// Lowers the earliest of `stages` that can stand in for the kernels of
/// `scheduled`, or else those themselves. Unless that is the module as written,
/// its signatures say why. A fused kernel in `signatures` gets its parts.
FailureOr<ReferenceModule> buildReference(ArrayRef<History::Stage> stages,
                                          ModuleOp scheduled,
                                          Signatures &signatures);

} // namespace mlir::loopy

#endif
