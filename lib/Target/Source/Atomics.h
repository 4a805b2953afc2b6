// Chooses how each atomic update is written.

#ifndef LOOPY_TARGET_SOURCE_ATOMICS_H
#define LOOPY_TARGET_SOURCE_ATOMICS_H

#include "Language.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::loopy::source {

/// Returns the C operator for `kind`, or an empty string if there is none.
StringRef getAtomicOperator(arith::AtomicRMWKind kind);

/// Replaces `atomic` by a load, an operation and a store on `array[index]`.
void expandToPlainUpdate(memref::AtomicRMWOp atomic, Value array,
                         ValueRange indices);

/// Rewrites the atomic updates in `function`. One that no other thread can
/// contend becomes a plain update, and one that `language` has no statement for
/// becomes a `memref.generic_atomic_rmw`.
void legalizeAtomics(Operation *function, const Language &language);

} // namespace mlir::loopy::source

#endif // LOOPY_TARGET_SOURCE_ATOMICS_H
