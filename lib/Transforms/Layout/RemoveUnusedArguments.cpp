// Drops the arguments that nothing uses.

#include "ArrayEdits.h"
#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Dialect/Checkpoint.h"
#include "LoopyDialect/Dialect/Rules.h"

namespace mlir::loopy {

static LogicalResult removeUnused(Transaction &edit) {
  KernelOp kernel = edit.getKernel();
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
    eraseDeclaration(fact);
  }
  setSignature(edit, used);
  return success();
}

LogicalResult removeUnusedArguments(Transaction &edit) {
  return edit.rewrite("remove-unused-arguments",
                      [&] { return removeUnused(edit); });
}

const Transformation RemoveUnusedArgumentsTransformation = {
    [](Transaction &edit, Arguments &) -> LogicalResult {
      return removeUnusedArguments(edit);
    }};

} // namespace mlir::loopy
