// Drops the arguments that nothing uses.

#include "Arrays.h"
#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Dialect/Rules.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_REMOVEUNUSEDARGUMENTS
#include "LoopyDialect/Transforms/LayoutPasses.h.inc"

LogicalResult removeUnusedArguments(KernelOp kernel,
                                    const RemoveUnusedArgumentsOptions &) {
  eraseUnusedRules(kernel);
  SmallVector<VariableOp> used;
  SmallVector<Value> unused;
  for (VariableOp argument : kernel.getArguments()) {
    if (llvm::all_of(argument->getUsers(), llvm::IsaPred<AssumeOp>))
      unused.push_back(argument);
    else
      used.push_back(argument);
  }
  KernelSets sets(kernel);
  for (AssumeOp fact : kernel.list<AssumeOp>()) {
    if (llvm::none_of(fact.getParameters(), [&](Value parameter) {
          return llvm::is_contained(unused, parameter);
        }))
      continue;
    OpBuilder builder(fact);
    isl::Set rest = isl::projectOut(assumedSet(sets, fact), sets.ids(unused));
    if (!isl::isUniverse(rest))
      sets.createAssumption(builder, fact.getLoc(), rest);
    fact.erase();
  }
  setSignature(kernel, used);
  return success();
}

namespace {
struct RemoveUnusedArgumentsPass
    : KernelPass<impl::RemoveUnusedArgumentsBase<RemoveUnusedArgumentsPass>> {
  using KernelPass::KernelPass;

  LogicalResult transform(KernelOp kernel) override {
    return removeUnusedArguments(kernel, {});
  }
};
} // namespace

} // namespace mlir::loopy
