// --prioritize-loops: says in which order loops nest.

#include "LoopyDialect/Transforms/Loops.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

FailureOr<PriorityOp> prioritizeLoops(Transaction &edit, ValueRange inames) {
  KernelOp kernel = edit.getKernel();
  KernelSets sets(kernel);
  LoopNesting nesting(sets);
  for (auto [depth, inner] : llvm::enumerate(inames))
    for (Value outer : inames.take_front(depth))
      if (nesting.isPrioritized(inner, outer))
        return edit.emitError()
               << "cannot put '" << nameOf(outer) << "' outside '"
               << nameOf(inner) << "': earlier priorities put it inside";

  PriorityOp priority;
  auto add = [&](Changes &) {
    OpBuilder builder(kernel.getContext());
    for (Operation &op : *kernel.getBody())
      if (isa<DomainOp, PriorityOp>(op))
        builder.setInsertionPointAfter(&op);
    priority = PriorityOp::create(builder, kernel.getLoc(), inames);
    return success();
  };
  if (failed(edit.apply("prioritize-loops",
                        "nesting the loops as " + quotedNames(inames), add)))
    return failure();
  return priority;
}

const Transformation PrioritizeLoopsTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      SmallVector<Value> inames = arguments.inames("loop-priority");
      return arguments ? LogicalResult(prioritizeLoops(edit, inames))
                       : failure();
    },
    [](Arguments &arguments) { return arguments.hasInames("loop-priority"); }};

} // namespace mlir::loopy
