// Making one kernel of several.

#ifndef LOOPYDIALECT_TRANSFORMS_FUSION_H
#define LOOPYDIALECT_TRANSFORMS_FUSION_H

#include "LoopyDialect/Transforms/Transaction.h"

namespace mlir::loopy {

class Arguments;

struct Fusing {
  /// The part `to` uses the variable that the part `from` writes.
  struct Edge {
    std::string variable;
    unsigned from, to;
  };
  SmallVector<Edge, 1> dataFlow;
  std::string name;
  /// For each part, what its temporaries get if their names clash.
  SmallVector<std::string> suffixes;
  bool mergesEqualTables = false;
  /// The ids of instructions that are equal in several parts, and kept once.
  SmallVector<std::string> collapsed;
};

/// Makes the transaction's kernel do the work of `others` too, which leave the
/// module. It is part 0, and they follow. All its declarations are new.
LogicalResult fuseKernels(Transaction &edit, ArrayRef<KernelOp> others,
                          const Fusing &how = {});

/// The same for the options of `--fuse-kernels`. Gives the fused kernel.
FailureOr<KernelOp> fuseKernels(ModuleOp module, Arguments &arguments);

} // namespace mlir::loopy

#endif
