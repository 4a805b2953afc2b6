// Replaces uses of substitution rules by what they stand for.

#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/ReusePasses.h"
#include "Sites.h"
#include "StackMatch.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_EXPANDSUBST
#include "LoopyDialect/Transforms/ReusePasses.h.inc"

static LogicalResult expandChosenUses(KernelOp kernel, StringRef within) {
  FailureOr<SmallVector<Site>> sites =
      isolateSites(kernel, within, llvm::IsaPred<ApplyOp>, StackEnd::Itself);
  if (failed(sites))
    return failure();
  if (sites->empty() && !hasStackMatch(kernel, within))
    return emitError(kernel.getLoc())
           << "no instruction of kernel '" << kernel.getSymName()
           << "' matches '" << within.str() << "'";
  if (sites->empty() && within.contains('>'))
    return emitError(kernel.getLoc())
           << "no use of a rule matches '" << within.str() << "'";
  // An expansion copies the rule, so the uses in it must be expanded before.
  llvm::stable_sort(
      *sites, [](const Site &a, const Site &b) { return a.depth > b.depth; });
  for (const Site &site : *sites)
    expandRuleUse(cast<ApplyOp>(site.op));
  tidyRules(kernel);
  for (InstructionOp instruction : instructionsOf(*sites))
    if (failed(instruction.verifyRegions()))
      return failure();
  return success();
}

LogicalResult expandSubst(KernelOp kernel, const ExpandSubstOptions &options) {
  return editOrRestore(kernel, [&] {
    return StringRef(options.within).trim().empty()
               ? expandAllRules(kernel)
               : expandChosenUses(kernel, options.within);
  });
}

namespace {

struct ExpandSubstPass : KernelPass<impl::ExpandSubstBase<ExpandSubstPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    return !op.getOps<RuleOp>().empty() && hasStackMatch(op, within);
  }

  LogicalResult transform(KernelOp op) override {
    return expandSubst(op, {within});
  }
};

} // namespace

} // namespace mlir::loopy
