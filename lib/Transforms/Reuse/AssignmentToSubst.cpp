// Turns the assignments to a variable into substitution rules.

#include "LoopyDialect/Dialect/Checkpoint.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "Recomputation.h"
#include "Staging.h"

namespace mlir::loopy {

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
    eraseDeclaration(variable);
  eraseUnusedRules(kernel);
  KernelSets sets(kernel);
  return eraseUnusedInames(sets, inames.getArrayRef());
}

static LogicalResult replaceReads(ArrayRef<Site> sites,
                                  ArrayRef<InstructionOp> definitions,
                                  ValueRange extra, KernelOp kernel) {
  KernelNames names(kernel);
  DenseMap<Operation *, RuleOp> rules;
  for (auto [site, definition] : llvm::zip(sites, definitions)) {
    RuleOp &rule = rules[definition];
    if (!rule && !(rule = createRule(definition, extra, names)))
      return failure();
    replaceLoad(cast<LoadOp>(site.op), rule, extra);
  }
  tidyRules(kernel);
  return success();
}

FailureOr<SmallVector<RuleOp>>
assignmentToSubst(Transaction &edit, VariableOp variable, ValueRange extra,
                  const Places &within, bool keepsArgument) {
  KernelOp kernel = edit.getKernel();
  StringRef name = variable.getName(), pass = "assignment-to-subst";
  if (writersOf(variable).empty())
    return edit.emitError() << "found no assignment to '" << name << "'";
  FailureOr<SmallVector<Site>> sites;
  FailureOr<SmallVector<InstructionOp>> definitions;
  // The proof needs a kernel that has both the assignments and their reads.
  auto plan = [&](Changes &changes) -> LogicalResult {
    sites = isolateSites(kernel, within, [&](Operation *op) {
      auto load = dyn_cast<LoadOp>(op);
      return load && load.getVariableOp() == variable;
    });
    if (failed(sites))
      return failure();
    if (sites->empty())
      return edit.emitError() << "found no read of '" << name << "' to replace";
    return definitions = planRecomputation(variable, *sites, extra, changes);
  };
  auto replace = [&](Changes &changes) {
    changes.movesReads = true;
    // Calls rely on the signature of a function.
    return success(
        succeeded(replaceReads(*sites, *definitions, extra, kernel)) &&
        succeeded(
            eraseAssignments(variable, keepsArgument || kernel.getFunction())));
  };
  std::string action = ("turning '" + name + "' into a rule").str();
  return edit.collect<RuleOp>([&] {
    return edit.group(pass, [&] {
      return success(succeeded(edit.apply(pass, action, plan)) &&
                     succeeded(edit.apply(pass, action, replace)));
    });
  });
}

const Transformation AssignmentToSubstTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      VariableOp variable = arguments.variable("lhs-name");
      SmallVector<Value> extra =
          arguments.inames("extra-arguments", Arguments::Optional);
      Places within = readPlaces(arguments);
      return arguments ? LogicalResult(assignmentToSubst(
                             edit, variable, extra, within,
                             arguments.truth("force-retain-argument")))
                       : failure();
    },
    [](Arguments &arguments) {
      VariableOp variable =
          arguments.getNames().findVariable(arguments.text("lhs-name"));
      return variable && !writersOf(variable).empty() && hasPlaces(arguments);
    }};

} // namespace mlir::loopy
