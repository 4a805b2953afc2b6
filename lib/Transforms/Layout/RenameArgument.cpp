// Renames an argument, or merges it into another.

#include "ArrayEdits.h"
#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Dialect/Checkpoint.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/Inames.h"

namespace mlir::loopy {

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
      eraseDeclaration(fact);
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
  for (InameOp iname : kernel.getOps<InameOp>())
    forgetIndependence(iname);
  // A shape that used both lists the parameter twice now.
  for (VariableOp variable : kernel.getOps<VariableOp>())
    if (llvm::count(variable.getParameters(), kept.getResult()) > 1)
      variable.setLayout(variable.getLayout());
  return success();
}

static LogicalResult checkArgument(VariableOp variable) {
  if (variable.isArgument())
    return success();
  return optionError(variable)
         << "'" << variable.getName() << "' is no argument";
}

LogicalResult mergeArguments(Transaction &edit, VariableOp kept,
                             VariableOp other) {
  if (failed(checkArgument(other)) || failed(checkArgument(kept)))
    return failure();
  return edit.rewrite("rename-argument", [&] {
    return kept == other ? success() : mergeInto(edit.getKernel(), kept, other);
  });
}

LogicalResult renameArgument(Transaction &edit, VariableOp argument,
                             StringRef name) {
  if (failed(checkArgument(argument)) ||
      failed(KernelNames(edit.getKernel()).claimName(name)))
    return failure();
  return edit.rewrite("rename-argument", [&] {
    argument.setName(name);
    return rewriteSets(edit.getKernel(), argument, argument);
  });
}

const Transformation RenameArgumentTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      VariableOp old = arguments.variable("old-name");
      std::string name = arguments.text("new-name");
      VariableOp existing = arguments.getNames().findVariable(name);
      if (!arguments)
        return failure();
      return arguments.truth("existing-ok") && existing && existing.isArgument()
                 ? mergeArguments(edit, existing, old)
                 : renameArgument(edit, old, name);
    },
    [](Arguments &arguments) { return arguments.hasVariables("old-name"); }};

} // namespace mlir::loopy
