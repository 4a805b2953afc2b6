// Replaces uses of substitution rules by what they stand for.

#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "Sites.h"
#include "StackMatch.h"

namespace mlir::loopy {

static LogicalResult expandChosenUses(KernelOp kernel, const Places &places) {
  StringRef within = places.stack;
  FailureOr<SmallVector<Site>> sites =
      isolateSites(kernel, places, llvm::IsaPred<ApplyOp>, StackEnd::Itself);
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

LogicalResult expandSubst(Transaction &edit, const Places &within) {
  return edit.rewrite("expand-subst", [&] {
    return within.instructions.empty() && StringRef(within.stack).trim().empty()
               ? expandAllRules(edit.getKernel())
               : expandChosenUses(edit.getKernel(), within);
  });
}

const Transformation ExpandSubstTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      return expandSubst(edit, readPlaces(arguments));
    },
    [](Arguments &arguments) {
      return !arguments.getKernel().getOps<RuleOp>().empty() &&
             hasPlaces(arguments);
    }};

} // namespace mlir::loopy
