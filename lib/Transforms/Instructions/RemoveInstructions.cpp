// --remove-instructions: erases instructions, and keeps the order of the rest.

#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/Instructions.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

LogicalResult removeInstructions(Transaction &edit, Instructions instructions) {
  return edit.rewrite("remove-instructions", [&] {
    llvm::for_each(instructions, eraseInstruction);
    return success();
  });
}

const Transformation RemoveInstructionsTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      auto instructions = arguments.instructions("insn-ids");
      return arguments ? LogicalResult(removeInstructions(edit, instructions))
                       : failure();
    },
    [](Arguments &arguments) { return arguments.hasMatch("insn-ids"); }};

} // namespace mlir::loopy
