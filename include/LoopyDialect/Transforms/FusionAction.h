// Tells an observer of the context which kernels a fused kernel stands for.

#ifndef LOOPYDIALECT_TRANSFORMS_FUSIONACTION_H
#define LOOPYDIALECT_TRANSFORMS_FUSIONACTION_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/IR/Action.h"

namespace mlir::loopy {

/// Executed when a fusion has succeeded.
struct FusionAction : tracing::ActionImpl<FusionAction> {
  static constexpr StringLiteral tag = "loopy-fuse-kernels";

  FusionAction(ArrayRef<IRUnit> units, StringRef name,
               ArrayRef<StringRef> parts)
      : ActionImpl(units), name(name), parts(parts) {}

  StringRef name;
  /// The former kernels, in the order in which they would be called.
  ArrayRef<StringRef> parts;
};

} // namespace mlir::loopy

#endif
