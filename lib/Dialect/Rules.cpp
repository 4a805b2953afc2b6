// Looking through substitution rules, and expanding them.

#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Dialect/Checkpoint.h"
#include "LoopyDialect/Dialect/Editing.h"

namespace mlir::loopy {

/// The most ops that expanding the rules of one instruction may create.
static constexpr size_t maxExpandedOps = 2'000'000;

/// The rules that `roots` use, directly or not, in the order found.
static SetVector<Operation *> reachableRules(ArrayRef<Operation *> roots) {
  SetVector<Operation *> rules;
  auto collect = [&](ApplyOp use) { rules.insert(use.getRuleOp()); };
  for (Operation *root : roots)
    root->walk(collect);
  for (size_t i = 0; i < rules.size(); ++i)
    rules[i]->walk(collect);
  return rules;
}

void walkThroughRules(Operation *root, function_ref<void(Operation *)> visit) {
  SetVector<Operation *> pending;
  pending.insert(root);
  for (size_t i = 0; i < pending.size(); ++i)
    pending[i]->walk([&](Operation *op) {
      if (auto use = dyn_cast<ApplyOp>(op))
        pending.insert(use.getRuleOp());
      if (op != pending[i])
        visit(op);
    });
}

/// Erases `ops`, which list operands first, as far as nothing uses them.
static void eraseIfUnused(ArrayRef<Operation *> ops) {
  for (Operation *op : llvm::reverse(ops))
    if (op->use_empty())
      op->erase();
}

Value expandRuleUse(ApplyOp use) {
  RuleOp rule = use.getRuleOp();
  OpBuilder builder(use);
  IRMapping mapping;
  SmallVector<OpOperand *> parameterUses;
  for (Operation &op : rule.getBody()->without_terminator())
    builder.clone(op, mapping)->walk([&](Operation *copy) {
      for (OpOperand &operand : copy->getOpOperands())
        if (isa<BlockArgument>(operand.get()) &&
            operand.get().getParentBlock() == rule.getBody())
          parameterUses.push_back(&operand);
    });
  auto argumentFor = [&](Value parameter) {
    unsigned position = cast<BlockArgument>(parameter).getArgNumber();
    return cloneExpression(builder, use.getArguments()[position]);
  };
  Value result = isa<BlockArgument>(rule.getValue())
                     ? argumentFor(rule.getValue())
                     : mapping.lookupOrDefault(rule.getValue());
  for (OpOperand *operand : parameterUses) {
    builder.setInsertionPoint(operand->getOwner());
    operand->set(argumentFor(operand->get()));
  }
  SmallVector<Operation *> replaced = expressionOps(use.getResult());
  use.replaceAllUsesWith(result);
  eraseIfUnused(replaced);
  return result;
}

LogicalResult expandRuleUses(Operation *root,
                             function_ref<bool(ApplyOp)> filter) {
  // Each round expands the uses whose arguments hold no other chosen use, so
  // no expansion erases a use that is still listed.
  for (size_t created = 0;;) {
    SmallVector<ApplyOp> ready;
    DenseSet<Operation *> waiting;
    root->walk([&](Operation *op) {
      bool waits = waiting.contains(op) ||
                   llvm::any_of(op->getOperands(), [&](Value operand) {
                     return waiting.contains(operand.getDefiningOp());
                   });
      auto use = dyn_cast<ApplyOp>(op);
      bool isChosen = use && (!filter || filter(use));
      if (isChosen && !waits)
        ready.push_back(use);
      if (isChosen || waits) {
        waiting.insert(op);
        waiting.insert(op->getParentOp());
      }
    });
    if (ready.empty())
      return success();
    for (ApplyOp use : ready) {
      created += expressionOps(expandRuleUse(use)).size() + 1;
      if (created > maxExpandedOps)
        return emitError(root->getLoc())
               << "expanding the substitution rules takes more than "
               << maxExpandedOps << " operations";
    }
  }
}

void eraseUnusedRules(KernelOp kernel) {
  SmallVector<RuleOp> rules = kernel.list<RuleOp>();
  if (rules.empty())
    return;
  SetVector<Operation *> used = reachableRules(
      llvm::to_vector_of<Operation *>(kernel.getOps<InstructionOp>()));
  llvm::erase_if(rules, [&](RuleOp rule) { return used.contains(rule); });
  for (RuleOp rule : rules)
    rule->dropAllReferences();
  for (RuleOp rule : rules)
    eraseDeclaration(rule);
}

LogicalResult expandAllRules(KernelOp kernel) {
  if (kernel.getOps<RuleOp>().empty())
    return success();
  for (InstructionOp instruction : kernel.getOps<InstructionOp>())
    if (failed(expandRuleUses(instruction)) ||
        failed(instruction.verifyRegions()))
      return failure();
  eraseUnusedRules(kernel);
  return success();
}

SmallVector<RuleOp> unshareRules(KernelOp kernel,
                                 ArrayRef<InstructionOp> instructions) {
  if (kernel.getOps<RuleOp>().empty())
    return {};
  auto users = llvm::to_vector_of<Operation *>(instructions);
  DenseSet<Operation *> chosen(users.begin(), users.end());
  SmallVector<Operation *> others;
  for (InstructionOp instruction : kernel.getOps<InstructionOp>())
    if (!chosen.contains(instruction))
      others.push_back(instruction);

  SetVector<Operation *> shared = reachableRules(others);
  SmallVector<RuleOp> owned;
  IRMapping copies;
  for (Operation *rule : reachableRules(users)) {
    if (shared.contains(rule)) {
      Operation *copy = OpBuilder(rule).clone(*rule);
      copies.map(rule->getResult(0), copy->getResult(0));
      rule = copy;
    }
    owned.push_back(cast<RuleOp>(rule));
  }
  llvm::append_range(users, owned);
  for (Operation *user : users)
    user->walk([&](ApplyOp use) {
      use.getRuleMutable().assign(copies.lookupOrDefault(use.getRule()));
    });
  return owned;
}

} // namespace mlir::loopy
