// Renames an argument, or merges it into another.

#include "Arrays.h"
#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Dialect/Editing.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_RENAMEARGUMENT
#include "LoopyDialect/Transforms/LayoutPasses.h.inc"

/// Writes the domains and assumptions that use `old` again, with `replacement`.
static LogicalResult rewriteSets(KernelOp kernel, Value old,
                                 Value replacement) {
  KernelSets sets(kernel);
  for (Operation *user : llvm::to_vector(old.getUsers())) {
    Operation *rewritten = user;
    if (auto domain = dyn_cast<DomainOp>(user)) {
      rewritten = sets.replaceDomain(
          domain, llvm::to_vector_of<Value>(domain.getInames()),
          substitute(sets, sets.domain(domain), old, replacement));
    } else if (auto fact = dyn_cast<AssumeOp>(user)) {
      OpBuilder builder(fact);
      rewritten = sets.createAssumption(
          builder, fact.getLoc(),
          substitute(sets, assumedSet(sets, fact), old, replacement));
      fact.erase();
    }
    if (!rewritten)
      return emitError(kernel.getLoc())
             << "a set that uses '" << nameOf(old) << "' is too complex";
  }
  return success();
}

static LogicalResult mergeInto(KernelOp kernel, VariableOp kept,
                               VariableOp old) {
  if (StringRef what = findDifference(kept, old); !what.empty())
    return optionError(old)
           << "cannot merge '" << old.getName() << "' into '" << kept.getName()
           << "', which has another " << what;
  if (failed(checkMayReshape(old)) || failed(rewriteSets(kernel, old, kept)))
    return failure();
  mergeVariables(kept, old);
  // A shape that used both lists the parameter twice now.
  for (VariableOp variable : kernel.getOps<VariableOp>())
    if (llvm::count(variable.getParameters(), kept.getResult()) > 1)
      variable.setLayout(variable.getLayout());
  return success();
}

LogicalResult renameArgument(KernelOp kernel,
                             const RenameArgumentOptions &options) {
  auto found = requireVariables(kernel, "old-name", options.oldName);
  if (failed(found))
    return failure();
  VariableOp old = found->front();
  if (!old.isArgument())
    return optionError(old) << "'" << old.getName() << "' is no argument";
  KernelNames names(kernel);
  VariableOp existing = names.findVariable(options.newName);
  if (options.existingOk && existing == old)
    return success();
  if (options.existingOk && existing && existing.isArgument())
    return editOrRestore(kernel,
                         [&] { return mergeInto(kernel, existing, old); });
  if (failed(names.claimName(options.newName)))
    return failure();
  return editOrRestore(kernel, [&] {
    old.setName(options.newName);
    return rewriteSets(kernel, old, old);
  });
}

namespace {
struct RenameArgumentPass
    : KernelPass<impl::RenameArgumentBase<RenameArgumentPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp kernel) override {
    return hasVariables(kernel, oldName.getValue());
  }
  LogicalResult transform(KernelOp kernel) override {
    return renameArgument(kernel, {oldName, newName, existingOk});
  }
};
} // namespace

} // namespace mlir::loopy
