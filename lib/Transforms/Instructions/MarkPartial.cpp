// --mark-partial: lets instructions leave hardware axes unused.

#include "LoopyDialect/Transforms/Instructions.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

LogicalResult markPartial(Transaction &edit, Instructions instructions) {
  return edit.apply("mark-partial", "leaving axes unused", [&](Changes &) {
    for (InstructionOp instruction : instructions)
      instruction.setPartial(true);
    return success();
  });
}

const Transformation MarkPartialTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      auto instructions = arguments.instructions("within", Arguments::Optional);
      if (instructions.empty())
        instructions = arguments.getKernel().list<InstructionOp>();
      return arguments ? LogicalResult(markPartial(edit, instructions))
                       : failure();
    },
    [](Arguments &arguments) { return arguments.hasMatch("within"); }};

} // namespace mlir::loopy
