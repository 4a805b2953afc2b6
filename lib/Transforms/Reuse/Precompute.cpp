// Computes a substitution rule ahead of its uses, into a temporary.

#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "Precomputation.h"
#include "StackMatch.h"

#include <deque>

namespace mlir::loopy {

#define GEN_PASS_DEF_PRECOMPUTE
#include "LoopyDialect/Transforms/ReusePasses.h.inc"

using knl::Expr;

/// Reads the entries of `subst-use`, and returns the first.
static const Expr *readUses(KernelOp kernel, ArrayRef<std::string> texts,
                            std::deque<knl::Source> &sources,
                            SmallVectorImpl<Pattern> &patterns) {
  const Expr *first = nullptr;
  for (const std::string &text : texts) {
    const Expr *use =
        sources.emplace_back(text, kernel.getLoc()).parseExpression();
    if (!use)
      return nullptr;
    first = first ? first : use;
    if ((!use->is(Expr::Kind::Name) && !use->is(Expr::Kind::Call)) ||
        use->text != first->text || use->getTags() != first->getTags() ||
        use->getTags().size() > 1) {
      emitError(kernel.getLoc()) << "'subst-use' must name one rule with at "
                                    "most one tag, or list uses of it";
      return nullptr;
    }
    if (use->is(Expr::Kind::Call))
      patterns.push_back({&sources.back(), use->operands});
  }
  if (!first)
    emitError(kernel.getLoc()) << "--precompute needs 'subst-use'";
  return first;
}

/// The version of the rule that stands for those of all `sites`.
static RuleOp commonVersion(ArrayRef<Site> sites) {
  RuleOp common = cast<ApplyOp>(sites[0].op).getRuleOp();
  DenseSet<Operation *> seen = {common};
  for (const Site &site : sites) {
    RuleOp rule = cast<ApplyOp>(site.op).getRuleOp();
    if (!seen.insert(rule).second)
      continue;
    if (!areAlike(common.getValue(), rule.getValue())) {
      InFlightDiagnostic error = emitError(site.op->getLoc());
      error << "cannot precompute '" << rule.getName()
            << "': it stands for another expression here than in instruction '"
            << InstructionOp(sites[0].instruction).getName() << "'";
      error.attachNote() << "choose the uses with 'within' or a tag";
      return {};
    }
    if (common.getValue().getType().isIndex())
      common = rule;
  }
  return common;
}

LogicalResult precompute(KernelOp kernel, const PrecomputeOptions &options) {
  std::deque<knl::Source> sources;
  PrecomputeTarget target;
  const Expr *use =
      readUses(kernel, options.substUse, sources, target.patterns);
  KernelNames names(kernel);
  if (!use || names.requireRules(use->text).empty())
    return failure();
  StringRef tag = use->getTags().empty() ? "" : use->getTags().front();
  return editOrRestore(kernel, [&]() -> LogicalResult {
    auto sites = isolateSites(kernel, options.within, [&](Operation *op) {
      auto apply = dyn_cast<ApplyOp>(op);
      return apply && apply.getRuleOp().getName() == use->text &&
             carriesTag(op, tag);
    });
    if (failed(sites))
      return failure();
    if (sites->empty())
      return emitError(kernel.getLoc())
             << "found no use of '" << options.substUse[0] << "' to precompute";
    target.sites = *sites;
    target.rule = commonVersion(target.sites);
    return target.rule ? precomputeSites(kernel, names, target, options)
                       : failure();
  });
}

namespace {

struct PrecomputePass : KernelPass<impl::PrecomputeBase<PrecomputePass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    return !substUse.empty() && hasStackMatch(op, within) &&
           !KernelNames(op).findRules(leadingName(substUse[0])).empty();
  }

  LogicalResult transform(KernelOp op) override {
    return precompute(op,
                      {llvm::to_vector(substUse), llvm::to_vector(sweepInames),
                       within, llvm::to_vector(storageAxes), temporaryName,
                       llvm::to_vector(precomputeInames), precomputeOuterInames,
                       llvm::to_vector(storageAxisToTag), defaultTag, dtype,
                       fetchBoundingBox, temporaryAddressSpace, computeInsnId});
  }
};

} // namespace

} // namespace mlir::loopy
