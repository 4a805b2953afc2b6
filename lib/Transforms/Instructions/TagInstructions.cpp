// --tag-instructions: gives instructions a tag that queries can match.

#include "LoopyDialect/Transforms/Instructions.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy {

LogicalResult tagInstructions(Transaction &edit, Instructions instructions,
                              StringRef tag) {
  if (tag.empty() || !llvm::all_of(tag, [](char c) {
        return llvm::isAlnum(c) || c == '_' || c == '.';
      }))
    return edit.emitError()
           << "'new-tag' must be a name, but is '" << tag.str() << "'";
  return edit.apply("tag-instructions", "tagging instructions", [&](Changes &) {
    Builder builder(edit.getContext());
    for (InstructionOp instruction : instructions) {
      SetVector<Attribute> tags;
      if (instruction.getTags())
        tags.insert_range(*instruction.getTags());
      tags.insert(builder.getStringAttr(tag));
      instruction.setTagsAttr(builder.getArrayAttr(tags.getArrayRef()));
    }
    return success();
  });
}

const Transformation TagInstructionsTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      auto instructions = arguments.instructions("within", Arguments::Optional);
      if (instructions.empty())
        instructions = arguments.getKernel().list<InstructionOp>();
      return arguments ? LogicalResult(tagInstructions(
                             edit, instructions, arguments.text("new-tag")))
                       : failure();
    },
    [](Arguments &arguments) { return arguments.hasMatch("within"); }};

} // namespace mlir::loopy
