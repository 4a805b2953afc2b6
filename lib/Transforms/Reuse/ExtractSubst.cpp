// Turns the expressions of some form into uses of a new substitution rule.

#include "Expressions.h"
#include "LoopyDialect/Dialect/Diagnostics.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "Sites.h"
#include "Staging.h"
#include "Template.h"

namespace mlir::loopy {

/// `text` with a name for each `*` that is a whole subscript or argument. The
/// names are added to `placeholders`.
static std::string nameWildcards(StringRef text,
                                 SmallVectorImpl<std::string> &placeholders) {
  std::string named;
  for (char c : text) {
    StringRef before = StringRef(named).rtrim();
    if (c != '*' || before.empty() || !StringRef("[(,").contains(before.back()))
      named += c;
    else
      named += placeholders.emplace_back("_wildcard_" +
                                         std::to_string(placeholders.size()));
  }
  return named;
}

namespace {

class Extraction {
public:
  Extraction(KernelOp kernel, StringRef text, ArrayRef<std::string> parameters)
      : kernel(kernel), text(text), parameters(parameters),
        placeholders(parameters),
        source(nameWildcards(text, placeholders), kernel.getLoc()) {}

  LogicalResult parse();
  bool matches(Operation *op) const {
    return op->getNumResults() &&
           matchTemplate(*pattern, placeholders, op->getResult(0));
  }
  LogicalResult run(StringRef ruleName, const Places &within);

private:
  LogicalResult checkBindings(Operation *root, ArrayRef<Binding> bindings);
  void replace(Value root, const TemplateMatch &match);

  KernelOp kernel;
  StringRef text, name;
  ArrayRef<std::string> parameters;
  SmallVector<std::string> placeholders;
  knl::Source source;
  const knl::Expr *pattern = nullptr;
  /// What each wildcard stood for at the first match.
  DenseMap<unsigned, Value> wildcards;
};

} // namespace

LogicalResult Extraction::parse() {
  if (text.empty())
    return emitError(kernel.getLoc()) << "--extract-subst needs 'template'";
  return success((pattern = source.parseExpression()));
}

LogicalResult Extraction::checkBindings(Operation *root,
                                        ArrayRef<Binding> bindings) {
  for (auto [number, parameter] : llvm::enumerate(parameters))
    if (llvm::none_of(bindings, [number = number](const Binding &binding) {
          return binding.placeholder == number;
        }))
      return emitError(kernel.getLoc())
             << "the parameter '" << parameter
             << "' is repeated or not in the template";
  for (auto [placeholder, operand] : bindings) {
    if (placeholder < parameters.size())
      continue;
    if (usesRuleParameter(operand->get()))
      return emitError(root->getLoc())
             << "a wildcard cannot stand for a parameter of another rule";
    Value first =
        wildcards.try_emplace(placeholder, operand->get()).first->second;
    if (areAlike(first, operand->get()))
      continue;
    InFlightDiagnostic error = emitError(root->getLoc());
    error << "a wildcard stands for different expressions in two matches";
    error.attachNote() << "name it in 'parameters'";
    return error;
  }
  return success();
}

/// Replaces `root` by a use of a version of the rule that is made from its ops.
void Extraction::replace(Value root, const TemplateMatch &match) {
  const auto &[bindings, swapped] = match;
  Location loc = root.getLoc();
  SmallVector<Value> arguments(parameters.size());
  for (auto [placeholder, operand] : llvm::reverse(bindings))
    if (placeholder < arguments.size())
      arguments[placeholder] = operand->get();

  OpBuilder builder = declarationBuilder(kernel);
  auto rule = RuleOp::create(builder, loc, name,
                             llvm::to_vector_of<StringRef>(parameters),
                             ValueRange(arguments).getTypes());
  builder.setInsertionPointToEnd(rule.getBody());
  IRMapping copies;
  YieldOp::create(builder, loc, cloneExpression(builder, root, copies));
  for (auto [placeholder, operand] : bindings) {
    if (placeholder >= arguments.size())
      continue;
    Operation *user = copies.lookup(operand->getOwner());
    builder.setInsertionPoint(user);
    user->setOperand(
        operand->getOperandNumber(),
        convert(builder, loc, rule.getBody()->getArgument(placeholder),
                dtypeOf(arguments[placeholder]), dtypeOf(operand->get())));
  }
  // In the template's order, all versions are the same rule.
  for (Operation *op : swapped)
    copies.lookup(op)->setOperands(
        llvm::to_vector(llvm::reverse(copies.lookup(op)->getOperands())));
  eraseUnusedExpressions(rule);

  builder.setInsertionPoint(root.getDefiningOp());
  for (Value &argument : arguments)
    argument = cloneExpression(builder, argument);
  Value use = ApplyOp::create(builder, loc, rule, arguments);
  if (dtypeOf(root).isUnsignedInteger())
    markUnsigned(use.getDefiningOp());
  root.replaceAllUsesWith(use);
}

LogicalResult Extraction::run(StringRef ruleName, const Places &within) {
  name = ruleName;
  FailureOr<SmallVector<Site>> sites =
      isolateSites(kernel, within, [&](Operation *op) { return matches(op); });
  if (failed(sites))
    return failure();
  if (sites->empty())
    return emitError(kernel.getLoc())
           << "no expression matches '" << text.str() << "'";
  // Outer matches come first, and matches inside them stay as they are.
  DenseSet<Operation *> inside;
  for (const Site &site : llvm::reverse(*sites)) {
    if (inside.contains(site.op))
      continue;
    Value root = site.op->getResult(0);
    std::optional<TemplateMatch> match =
        matchTemplate(*pattern, placeholders, root);
    if (!match)
      continue;
    if (failed(checkBindings(site.op, match->bindings)))
      return failure();
    walkExpression(root, [&](Operation *op) { inside.insert(op); });
    replace(root, *match);
  }
  tidyRules(kernel);
  return success();
}

FailureOr<SmallVector<RuleOp>> extractSubst(Transaction &edit, StringRef name,
                                            StringRef pattern,
                                            ArrayRef<std::string> parameters,
                                            const Places &within) {
  Extraction extraction(edit.getKernel(), pattern, parameters);
  if (failed(KernelNames(edit.getKernel()).claimName(name)) ||
      failed(extraction.parse()) || failed(edit.rewrite("extract-subst", [&] {
        return extraction.run(name, within);
      })))
    return failure();
  return KernelNames(edit.getKernel()).findRules(name);
}

static bool hasExpression(Arguments &arguments) {
  KernelOp kernel = arguments.getKernel();
  // The transformation reports a malformed template when it parses it again.
  ThreadDiagnosticHandler quiet(kernel.getContext(), [](Diagnostic &) {});
  std::string text = arguments.text("template");
  SmallVector<std::string> parameters = arguments.texts("parameters");
  Extraction extraction(kernel, text, parameters);
  auto stopAtMatch = [&](Operation *op) {
    return WalkResult(failure(extraction.matches(op)));
  };
  return succeeded(extraction.parse()) && hasPlaces(arguments) &&
         kernel.walk(stopAtMatch).wasInterrupted();
}

const Transformation ExtractSubstTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      return extractSubst(edit, arguments.text("subst-name"),
                          arguments.text("template"),
                          arguments.texts("parameters"), readPlaces(arguments));
    },
    hasExpression};

} // namespace mlir::loopy
