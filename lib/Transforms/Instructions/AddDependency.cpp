// --add-dependency: makes instructions wait for others.

#include "Ordering.h"

namespace mlir::loopy {

LogicalResult addDependency(Transaction &edit, Instructions later,
                            Instructions earlier) {
  if (failed(refuseCycle(edit.getKernel(), earlier, later)))
    return failure();
  if (later.size() == 1 && earlier == later)
    return emitError(later.front()->getLoc())
           << "'" << InstructionOp(later.front()).getName()
           << "' cannot wait for itself";
  return edit.apply("add-dependency", "this dependency", [&](Changes &) {
    for (InstructionOp instruction : later) {
      SmallVector<Value> handles;
      for (InstructionOp other : earlier)
        if (other != instruction)
          handles.push_back(other);
      appendNew(instruction.getAfterMutable(), handles);
    }
    return success();
  });
}

const Transformation AddDependencyTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      auto later = arguments.instructions("insn-match");
      auto earlier = arguments.instructions("depends-on");
      return arguments ? LogicalResult(addDependency(edit, later, earlier))
                       : failure();
    },
    [](Arguments &arguments) {
      return arguments.hasMatch("insn-match") &&
             arguments.hasMatch("depends-on");
    }};

} // namespace mlir::loopy
