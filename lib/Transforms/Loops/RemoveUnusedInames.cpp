// --remove-unused-inames: erases the inames that nothing runs over.

#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

LogicalResult removeUnusedInames(Transaction &edit, ValueRange candidates) {
  auto all = llvm::to_vector_of<Value>(edit.getKernel().getOps<InameOp>());
  return edit.apply(
      "remove-unused-inames", "removing unused inames", [&](Changes &) {
        KernelSets sets(edit.getKernel());
        return eraseUnusedInames(sets, candidates.empty() ? ValueRange(all)
                                                          : candidates);
      });
}

const Transformation RemoveUnusedInamesTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      SmallVector<Value> inames =
          arguments.inames("inames", Arguments::Optional);
      return arguments ? LogicalResult(removeUnusedInames(edit, inames))
                       : failure();
    },
    [](Arguments &arguments) { return arguments.hasInames("inames"); }};

} // namespace mlir::loopy
