// The sequential kernels that `loopy-run --check` compares with.

#ifndef LOOPY_LIB_TARGET_LIBRARY_REFERENCE_H
#define LOOPY_LIB_TARGET_LIBRARY_REFERENCE_H

#include "KernelSignature.h"

namespace mlir::loopy {

struct Reference {
  OwningOpRef<ModuleOp> lowered;
  Signatures signatures;
};

/// Lowers the kernels of `asWritten` without their tags. If they cannot stand
/// in for those of `scheduled`, whose `signatures` are given, it lowers those
/// instead and notes why in each signature. Neither module is changed.
FailureOr<Reference> buildReference(ModuleOp asWritten, ModuleOp scheduled,
                                    const Signatures &signatures);

} // namespace mlir::loopy

#endif
