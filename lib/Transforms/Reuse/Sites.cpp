// Finds expressions in instructions and in the rules behind them.

#include "Sites.h"
#include "LoopyDialect/Dialect/Checkpoint.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "StackMatch.h"

namespace mlir::loopy {

/// The most copies of rules that one search may make.
static constexpr size_t maxRuleCopies = 200'000;

/// Numbers the sites while they are copied.
static constexpr StringLiteral siteMark = "loopy.site";

/// The rules that hold a target, or use a rule that does.
static SetVector<Operation *>
rulesWithTargets(KernelOp kernel, function_ref<bool(Operation *)> isTarget) {
  SetVector<Operation *> rules;
  for (RuleOp rule : kernel.getOps<RuleOp>())
    rule.getBody()->walk([&](Operation *op) {
      if (!rules.contains(rule) && isTarget(op))
        rules.insert(rule);
    });
  for (size_t i = 0; i < rules.size(); ++i)
    for (Operation *use : rules[i]->getUsers())
      if (auto outer = use->getParentOfType<RuleOp>())
        rules.insert(outer);
  return rules;
}

static RuleOp copyRule(RuleOp rule) {
  OpBuilder builder(rule.getContext());
  builder.setInsertionPointAfter(rule);
  return cast<RuleOp>(builder.clone(*rule));
}

/// The uses that lead to `op`, whose rules have one use each.
static SmallVector<ApplyOp> stackOf(Operation *op, StackEnd end) {
  SmallVector<ApplyOp> stack;
  if (end == StackEnd::Itself)
    stack.push_back(cast<ApplyOp>(op));
  while (auto rule = op->getParentOfType<RuleOp>()) {
    op = *rule->user_begin();
    stack.push_back(cast<ApplyOp>(op));
  }
  std::reverse(stack.begin(), stack.end());
  return stack;
}

FailureOr<SmallVector<Site>>
isolateSites(KernelOp kernel, const Places &within,
             function_ref<bool(Operation *)> isTarget, StackEnd end) {
  FailureOr<StackMatch> match =
      StackMatch::parse(within.stack, kernel.getLoc());
  if (failed(match))
    return failure();
  SetVector<Operation *> leads = rulesWithTargets(kernel, isTarget);
  SmallVector<Site> sites;
  size_t copies = 0;
  for (InstructionOp instruction : kernel.list<InstructionOp>()) {
    if (!match->admits(instruction) ||
        (!within.instructions.empty() &&
         !llvm::is_contained(within.instructions, instruction)))
      continue;
    SmallVector<std::pair<Operation *, unsigned>> owners = {{instruction, 0}};
    for (size_t i = 0; i < owners.size() && copies <= maxRuleCopies; ++i) {
      auto [owner, depth] = owners[i];
      owner->walk([&, depth = depth](Operation *op) {
        if (isa<InstructionOp, RuleOp>(op))
          return;
        if (isTarget(op) && (match->ignoresRules() ||
                             match->matches(instruction, stackOf(op, end))))
          sites.push_back({op, instruction, depth});
        auto use = dyn_cast<ApplyOp>(op);
        if (!use || !leads.contains(use.getRuleOp()))
          return;
        RuleOp copy = copyRule(use.getRuleOp());
        use.getRuleMutable().assign(copy);
        owners.emplace_back(copy, depth + 1);
        ++copies;
      });
    }
    if (copies > maxRuleCopies)
      return emitError(instruction.getLoc())
             << "the substitution rules are used in more than " << maxRuleCopies
             << " ways";
  }
  return sites;
}

Places readPlaces(Arguments &arguments) {
  SmallVector<Arguments::Item> items = arguments.items("within");
  if (!items.empty() && items[0].part)
    return {arguments.instructions("within")};
  return {{}, arguments.text("within")};
}

bool hasPlaces(Arguments &arguments) {
  return hasStackMatch(arguments.getKernel(), arguments.text("within"));
}

SmallVector<InstructionOp> instructionsOf(ArrayRef<Site> sites) {
  SetVector<InstructionOp, SmallVector<InstructionOp>> instructions;
  for (const Site &site : sites)
    instructions.insert(site.instruction);
  return instructions.takeVector();
}

bool carriesTags(Operation *op, ArrayRef<std::string> tags) {
  auto own = op->getAttrOfType<ArrayAttr>("tags");
  return llvm::all_of(tags, [&](StringRef tag) {
    return own && llvm::is_contained(own.getAsValueRange<StringAttr>(), tag);
  });
}

std::string withTags(StringRef name, ArrayRef<std::string> tags) {
  return (name + (tags.empty() ? "" : "$") + llvm::join(tags, "$")).str();
}

SmallVector<RuleOp> copyRulesFor(Operation *user) {
  DenseMap<Value, RuleOp> known;
  SmallVector<RuleOp> copies;
  auto redirect = [&](ApplyOp use) {
    RuleOp &copy = known[use.getRule()];
    if (!copy)
      copies.push_back(copy = copyRule(use.getRuleOp()));
    use.getRuleMutable().assign(copy);
  };
  user->walk(redirect);
  for (size_t i = 0; i < copies.size(); ++i)
    RuleOp(copies[i]).walk(redirect);
  return copies;
}

static bool areSameRule(RuleOp a, RuleOp b) {
  return OperationEquivalence::isRegionEquivalentTo(
      &a.getRegion(), &b.getRegion(), OperationEquivalence::IgnoreLocations);
}

/// A hash that equal versions of a rule share.
static size_t hashRule(RuleOp rule) {
  llvm::hash_code hash = llvm::hash_value(rule.getName());
  rule.getBody()->walk([&](Operation *op) {
    hash = llvm::hash_combine(hash, op->getName(), op->hashProperties());
    if (auto use = dyn_cast<ApplyOp>(op))
      hash = llvm::hash_combine(hash, use.getRule());
  });
  return size_t(hash) >> 1;
}

/// The kernel's rules, each after those that it uses.
static SmallVector<RuleOp> rulesFromTheInside(KernelOp kernel) {
  DenseMap<Operation *, unsigned> waiting;
  SmallVector<RuleOp> sorted;
  for (RuleOp rule : kernel.getOps<RuleOp>()) {
    rule.walk([&](ApplyOp) { ++waiting[rule]; });
    if (!waiting.contains(rule))
      sorted.push_back(rule);
  }
  for (size_t i = 0; i < sorted.size(); ++i)
    for (Operation *use : sorted[i]->getUsers())
      if (auto outer = use->getParentOfType<RuleOp>();
          outer && --waiting[outer] == 0)
        sorted.push_back(outer);
  return sorted;
}

void tidyRules(KernelOp kernel) {
  for (Operation &op : *kernel.getBody())
    if (isa<InstructionOp, RuleOp>(op))
      eraseUnusedExpressions(&op);
  eraseUnusedRules(kernel);
  DenseMap<size_t, SmallVector<RuleOp, 1>> kept;
  for (RuleOp rule : rulesFromTheInside(kernel)) {
    SmallVector<RuleOp, 1> &candidates = kept[hashRule(rule)];
    auto *same = llvm::find_if(candidates, [&](RuleOp other) {
      return other.getName() == rule.getName() && areSameRule(other, rule);
    });
    if (same == candidates.end()) {
      candidates.push_back(rule);
      continue;
    }
    rule.replaceAllUsesWith(same->getResult());
    eraseDeclaration(rule);
  }
}

LogicalResult ExpandedView::add(InstructionOp instruction) {
  auto interrupt = [](ApplyOp) { return WalkResult::interrupt(); };
  if (saved.contains(instruction) ||
      !instruction.walk(interrupt).wasInterrupted())
    return success();
  auto &own = saved[instruction] = std::make_unique<std::array<Region, 2>>();
  for (auto [region, holder] : llvm::zip(instruction->getRegions(), *own)) {
    Region copy;
    IRMapping mapping;
    region.cloneInto(&copy, mapping);
    holder.takeBody(region);
    region.takeBody(copy);
  }
  sets.forgetExpressions();
  return expandRuleUses(instruction, [](ApplyOp use) {
    return !use->getDiscardableAttr(siteMark);
  });
}

LogicalResult ExpandedView::addSites(ArrayRef<Site> sites) {
  for (auto [number, site] : llvm::enumerate(sites))
    site.op->setDiscardableAttr(
        siteMark, Builder(site.op->getContext()).getIndexAttr(number));
  images.resize(sites.size());
  for (InstructionOp instruction : instructionsOf(sites)) {
    if (failed(add(instruction)))
      return failure();
    instruction.walk([&](Operation *op) {
      if (Attribute number = op->removeDiscardableAttr(siteMark))
        images[cast<IntegerAttr>(number).getInt()].push_back(op);
    });
  }
  for (const Site &site : sites)
    site.op->removeDiscardableAttr(siteMark);
  return success();
}

void ExpandedView::close() {
  for (auto &[instruction, own] : saved)
    for (auto [region, holder] : llvm::zip(instruction->getRegions(), *own))
      region.takeBody(holder);
  if (!saved.empty())
    sets.forgetExpressions();
  saved.clear();
  images.clear();
}

} // namespace mlir::loopy
