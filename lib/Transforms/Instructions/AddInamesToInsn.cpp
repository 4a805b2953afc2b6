// --add-inames-to-insn: repeats instructions in further loops.

#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Instructions.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

LogicalResult addInamesToInsn(Transaction &edit, ValueRange inames,
                              Instructions instructions) {
  std::string action =
      (inames.size() == 1 ? "adding the iname " : "adding the inames ") +
      quotedNames(inames);
  return edit.apply("add-inames-to-insn", action, [&](Changes &) {
    return success(llvm::all_of(inames, [&](Value iname) {
      return succeeded(repeatInLoop(instructions, iname, action));
    }));
  });
}

const Transformation AddInamesToInsnTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      SmallVector<Value> inames = arguments.inames("inames");
      auto instructions = arguments.instructions("insn-match");
      return arguments
                 ? LogicalResult(addInamesToInsn(edit, inames, instructions))
                 : failure();
    },
    [](Arguments &arguments) {
      return arguments.hasInames("inames") && arguments.hasMatch("insn-match");
    }};

} // namespace mlir::loopy
