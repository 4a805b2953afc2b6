// What transformations tell an observer of the context about meaning.

#ifndef LOOPYDIALECT_TRANSFORMS_ACTIONS_H
#define LOOPYDIALECT_TRANSFORMS_ACTIONS_H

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

/// Executed when a transformation is about to make its result the kernel's
/// meaning.
struct RestateAction : tracing::ActionImpl<RestateAction> {
  static constexpr StringLiteral tag = "loopy-restate";
  using ActionImpl::ActionImpl;
};

} // namespace mlir::loopy

#endif
