// Tells an observer of the context which kernels a fused kernel stands for.

#ifndef LOOPYDIALECT_TRANSFORMS_FUSIONACTION_H
#define LOOPYDIALECT_TRANSFORMS_FUSIONACTION_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/IR/Action.h"

namespace mlir::loopy {

/// Executed when a fusion has succeeded, and its sources still exist.
struct FusionAction : tracing::ActionImpl<FusionAction> {
  static constexpr StringLiteral tag = "loopy-fuse-kernels";

  FusionAction(ArrayRef<IRUnit> units, StringRef name,
               ArrayRef<KernelOp> sources, ArrayRef<std::string> dataFlow)
      : ActionImpl(units), name(name), sources(sources), dataFlow(dataFlow) {}

  StringRef name;
  ArrayRef<KernelOp> sources;
  /// Items such as `x:0:1`, whose numbers are positions in `sources`.
  ArrayRef<std::string> dataFlow;
};

} // namespace mlir::loopy

#endif
