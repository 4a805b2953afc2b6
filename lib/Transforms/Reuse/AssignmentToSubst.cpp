// Turns the assignments to a variable into substitution rules.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/ReusePasses.h"
#include "Recomputation.h"
#include "StackMatch.h"
#include "Staging.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_ASSIGNMENTTOSUBST
#include "LoopyDialect/Transforms/ReusePasses.h.inc"

/// The rule `variable_subst(subscripts, extra) := ...` for an assignment.
static RuleOp createRule(InstructionOp definition, ValueRange extra,
                         KernelNames &names) {
  StoreOp store = *definition.getBody()->getOps<StoreOp>().begin();
  SmallVector<Value> inames = store.getIndices();
  llvm::append_range(inames, extra);
  std::string name = names.freshName(nameOf(store.getVariable()) + "_subst");
  auto parameters = llvm::map_to_vector(inames, [&](Value iname) {
    return freshNumberedName(names, nameOf(iname));
  });
  OpBuilder builder = declarationBuilder(definition.getParentOp());
  auto rule = RuleOp::create(builder, definition.getLoc(), name,
                             llvm::to_vector_of<StringRef>(parameters),
                             ValueRange(inames).getTypes());
  builder.setInsertionPointToEnd(rule.getBody());
  YieldOp::create(builder, store.getLoc(),
                  cloneExpression(builder, store.getValue()));
  // Another rule cannot see these parameters, so what it captures moves here.
  auto capturesOne = [&](ApplyOp use) {
    SetVector<Value> captured = freeInames(use.getRuleOp().getValue());
    return llvm::any_of(inames, [&](Value v) { return captured.contains(v); });
  };
  if (!inames.empty() && failed(expandRuleUses(rule, capturesOne)))
    return {};
  rule.getBody()->walk([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands())
      if (auto *at = llvm::find(inames, operand.get());
          at != inames.end() && isValueUse(operand))
        operand.set(rule.getBody()->getArgument(at - inames.begin()));
  });
  return rule;
}

static void replaceLoad(LoadOp load, RuleOp rule, ValueRange extra) {
  OpBuilder builder(load);
  SmallVector<Value> arguments = load.getIndices();
  llvm::append_range(arguments, extra);
  auto use = ApplyOp::create(builder, load.getLoc(), rule, arguments);
  use.setTagsAttr(load.getTagsAttr());
  if (dtypeOf(load).isUnsignedInteger())
    markUnsigned(use);
  load.replaceAllUsesWith(use.getResult());
}

/// Erases the assignments to `variable` if nothing reads it any more, and then
/// the variable and the inames that only they used.
static LogicalResult eraseAssignments(VariableOp variable, bool keepsArgument) {
  KernelOp kernel = variable.getParentOp();
  if (!llvm::all_of(variable->getUsers(), llvm::IsaPred<StoreOp>))
    return success();
  SetVector<Value> inames;
  for (InstructionOp writer : writersOf(variable)) {
    if (writtenVariables(writer).size() > 1)
      return success();
    inames.insert_range(loopsOf(writer));
    eraseInstruction(writer);
  }
  if (!variable.isArgument() || !keepsArgument)
    variable.erase();
  eraseUnusedRules(kernel);
  KernelSets sets(kernel);
  return eraseUnusedInames(sets, inames.getArrayRef());
}

static LogicalResult replaceReads(VariableOp variable, ValueRange extra,
                                  StringRef within) {
  KernelOp kernel = variable.getParentOp();
  FailureOr<SmallVector<Site>> sites =
      isolateSites(kernel, within, [&](Operation *op) {
        auto load = dyn_cast<LoadOp>(op);
        return load && load.getVariableOp() == variable;
      });
  if (failed(sites))
    return failure();
  if (sites->empty())
    return emitError(kernel.getLoc())
           << "found no read of '" << variable.getName() << "' to replace";
  FailureOr<SmallVector<InstructionOp>> definitions =
      planRecomputation(variable, *sites, extra);
  if (failed(definitions))
    return failure();
  KernelNames names(kernel);
  DenseMap<Operation *, RuleOp> rules;
  for (auto [site, definition] : llvm::zip(*sites, *definitions)) {
    RuleOp &rule = rules[definition];
    if (!rule && !(rule = createRule(definition, extra, names)))
      return failure();
    replaceLoad(cast<LoadOp>(site.op), rule, extra);
  }
  tidyRules(kernel);
  return success();
}

LogicalResult assignmentToSubst(KernelOp kernel,
                                const AssignmentToSubstOptions &options) {
  VariableOp variable = KernelNames(kernel).requireVariable(options.lhsName);
  if (!variable)
    return failure();
  FailureOr<SmallVector<Value>> extra =
      readInames(kernel, options.extraArguments);
  if (failed(extra))
    return failure();
  if (writersOf(variable).empty())
    return emitError(kernel.getLoc())
           << "found no assignment to '" << options.lhsName << "'";
  return editOrRestore(kernel, [&] {
    // Calls rely on the signature of a function.
    bool keepsArgument = options.forceRetainArgument || kernel.getFunction();
    return success(succeeded(replaceReads(variable, *extra, options.within)) &&
                   succeeded(eraseAssignments(variable, keepsArgument)));
  });
}

namespace {

struct AssignmentToSubstPass
    : KernelPass<impl::AssignmentToSubstBase<AssignmentToSubstPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    VariableOp variable = KernelNames(op).findVariable(lhsName);
    return variable && !writersOf(variable).empty() &&
           hasStackMatch(op, within);
  }

  LogicalResult transform(KernelOp op) override {
    return assignmentToSubst(op, {lhsName, llvm::to_vector(extraArguments),
                                  within, forceRetainArgument});
  }
};

} // namespace

} // namespace mlir::loopy
