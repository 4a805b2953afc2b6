// --set-instruction-priority: says which of two unordered instructions is
// first.

#include "LoopyDialect/Transforms/Instructions.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

LogicalResult setInstructionPriority(Transaction &edit,
                                     Instructions instructions,
                                     int64_t priority) {
  return edit.apply("set-instruction-priority", "this priority",
                    [&](Changes &) {
                      for (InstructionOp instruction : instructions)
                        instruction.setPriority(priority);
                      return success();
                    });
}

const Transformation SetInstructionPriorityTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      auto instructions = arguments.instructions("insn-match");
      int64_t priority = arguments.number("priority");
      return arguments ? LogicalResult(setInstructionPriority(
                             edit, instructions, priority))
                       : failure();
    },
    [](Arguments &arguments) { return arguments.hasMatch("insn-match"); }};

} // namespace mlir::loopy
