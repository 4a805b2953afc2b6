// Looking through substitution rules, and expanding them.

#ifndef LOOPYDIALECT_DIALECT_RULES_H
#define LOOPYDIALECT_DIALECT_RULES_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

/// Visits the ops under `root`, and once each those of the rules that it
/// uses, directly or not.
void walkThroughRules(Operation *root, function_ref<void(Operation *)> visit);

/// Replaces one use by the rule's expression, and returns that.
Value expandRuleUse(ApplyOp use);

/// Expands the uses under `root` that `filter` accepts, also those that an
/// expansion brings in. Fails with an error if the result grows too large.
LogicalResult expandRuleUses(Operation *root,
                             function_ref<bool(ApplyOp)> filter = nullptr);

/// Erases the rules that no instruction uses, directly or not.
void eraseUnusedRules(KernelOp kernel);

/// Expands every use in the kernel's instructions, and erases the rules.
LogicalResult expandAllRules(KernelOp kernel);

/// Copies the rules that `instructions` share with other instructions, and
/// returns the rules that they use afterwards. Editing those affects no other
/// instruction.
SmallVector<RuleOp> unshareRules(KernelOp kernel,
                                 ArrayRef<InstructionOp> instructions);

} // namespace mlir::loopy

#endif
