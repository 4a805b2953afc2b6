// --tag-instructions, --set-instruction-priority and --remove-instructions.

#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/InstructionPasses.h"
#include "Selection.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_TAGINSTRUCTIONS
#define GEN_PASS_DEF_SETINSTRUCTIONPRIORITY
#define GEN_PASS_DEF_REMOVEINSTRUCTIONS
#include "LoopyDialect/Transforms/InstructionPasses.h.inc"

LogicalResult tagInstructions(KernelOp kernel,
                              const TagInstructionsOptions &options) {
  if (options.newTag.empty() || !llvm::all_of(options.newTag, [](char c) {
        return llvm::isAlnum(c) || c == '_' || c == '.';
      }))
    return emitError(kernel.getLoc())
           << "'new-tag' must be a name, but is '" << options.newTag << "'";
  auto instructions = selectInstructions(kernel, options.within);
  if (failed(instructions))
    return failure();
  Builder builder(kernel.getContext());
  for (InstructionOp instruction : *instructions) {
    SetVector<Attribute> tags;
    if (instruction.getTags())
      tags.insert_range(*instruction.getTags());
    tags.insert(builder.getStringAttr(options.newTag));
    instruction.setTagsAttr(builder.getArrayAttr(tags.getArrayRef()));
  }
  return success();
}

LogicalResult
setInstructionPriority(KernelOp kernel,
                       const SetInstructionPriorityOptions &options) {
  auto instructions =
      requireInstructions(kernel, options.insnMatch, "insn-match");
  if (failed(instructions))
    return failure();
  for (InstructionOp instruction : *instructions)
    instruction.setPriority(options.priority);
  return success();
}

LogicalResult removeInstructions(KernelOp kernel,
                                 const RemoveInstructionsOptions &options) {
  if (options.insnIds.empty())
    return requireInstructions(kernel, "", "insn-ids");
  KernelNames names(kernel);
  SetVector<InstructionOp> doomed;
  for (StringRef entry : options.insnIds) {
    if (InstructionOp named = names.findInstruction(entry)) {
      doomed.insert(named);
      continue;
    }
    auto matched = requireInstructions(kernel, entry, "insn-ids");
    if (failed(matched))
      return failure();
    doomed.insert_range(*matched);
  }
  for (InstructionOp instruction : doomed)
    eraseInstruction(instruction);
  return success();
}

namespace {

struct TagInstructionsPass
    : KernelPass<impl::TagInstructionsBase<TagInstructionsPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override { return hasMatch(op, within); }

  LogicalResult transform(KernelOp op) override {
    return tagInstructions(op, {newTag, within});
  }
};

struct SetInstructionPriorityPass
    : KernelPass<impl::SetInstructionPriorityBase<SetInstructionPriorityPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    return hasMatch(op, asQuery(insnMatch));
  }

  LogicalResult transform(KernelOp op) override {
    return setInstructionPriority(op, {insnMatch, priority});
  }
};

struct RemoveInstructionsPass
    : KernelPass<impl::RemoveInstructionsBase<RemoveInstructionsPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    return llvm::all_of(
        insnIds, [&](StringRef entry) { return hasMatch(op, asQuery(entry)); });
  }

  LogicalResult transform(KernelOp op) override {
    return removeInstructions(op, {llvm::to_vector(insnIds)});
  }
};

} // namespace
} // namespace mlir::loopy
