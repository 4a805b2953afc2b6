// Selects a place by its instruction and by the rule uses that lead to it.

#include "StackMatch.h"
#include "LoopyDialect/Transforms/KernelPass.h"

namespace mlir::loopy {

FailureOr<StackMatch> StackMatch::parse(StringRef text, Location loc) {
  StackMatch result;
  text = text.trim();
  result.isAnchored = text.consume_back("$");
  for (StringRef level : llvm::split(text, '>')) {
    if (level.trim() == "...") {
      result.levels.emplace_back();
      continue;
    }
    FailureOr<Match> match = Match::parse(level, loc);
    if (failed(match))
      return failure();
    result.levels.emplace_back(*match);
  }
  return result;
}

bool StackMatch::admits(InstructionOp instruction) const {
  return !levels.front() || levels.front()->matches(instruction);
}

/// Matches a rule use as an instruction with the rule's name and the use's
/// tags.
static bool matchesUse(const Match &match, ApplyOp use) {
  RuleOp rule = use.getRuleOp();
  OpBuilder builder(rule);
  OwningOpRef<InstructionOp> standIn = InstructionOp::create(
      builder, use.getLoc(), rule.getName(), ValueRange());
  standIn->setTagsAttr(use.getTagsAttr());
  return match.matches(*standIn);
}

bool StackMatch::matches(InstructionOp instruction,
                         ArrayRef<ApplyOp> stack) const {
  // Entry k says that the levels so far can account for k entries of the stack.
  SmallVector<bool> reached(stack.size() + 2, false);
  reached[0] = true;
  for (const std::optional<Match> &level : levels) {
    SmallVector<bool> next(reached.size(), false);
    for (size_t k = 0; k < reached.size(); ++k) {
      if (!level)
        next[k] = reached[k] || (k && next[k - 1]);
      else if (k && reached[k - 1])
        next[k] = k == 1 ? level->matches(instruction)
                         : matchesUse(*level, stack[k - 2]);
    }
    reached = next;
  }
  return isAnchored ? reached.back() : llvm::is_contained(reached, true);
}

bool hasStackMatch(KernelOp kernel, StringRef within) {
  StringRef first = within.split('>').first.trim().rtrim('$');
  return first == "..." || hasMatch(kernel, first);
}

} // namespace mlir::loopy
