// Turns the expressions of some form into uses of a new substitution rule.

#include "Expressions.h"
#include "LoopyDialect/Dialect/Diagnostics.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/ReusePasses.h"
#include "Sites.h"
#include "StackMatch.h"
#include "Staging.h"
#include "Template.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_EXTRACTSUBST
#include "LoopyDialect/Transforms/ReusePasses.h.inc"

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
  Extraction(KernelOp kernel, const ExtractSubstOptions &options)
      : kernel(kernel), options(options), placeholders(options.parameters),
        source(nameWildcards(options.pattern, placeholders), kernel.getLoc()) {}

  LogicalResult parse();
  bool matches(Operation *op) const {
    return op->getNumResults() &&
           matchTemplate(*pattern, placeholders, op->getResult(0));
  }
  LogicalResult run();

private:
  LogicalResult checkBindings(Operation *root, ArrayRef<Binding> bindings);
  void replace(Value root, const TemplateMatch &match);

  KernelOp kernel;
  const ExtractSubstOptions &options;
  SmallVector<std::string> placeholders;
  knl::Source source;
  const knl::Expr *pattern = nullptr;
  /// What each wildcard stood for at the first match.
  DenseMap<unsigned, Value> wildcards;
};

} // namespace

LogicalResult Extraction::parse() {
  if (options.pattern.empty())
    return emitError(kernel.getLoc()) << "--extract-subst needs 'template'";
  return success((pattern = source.parseExpression()));
}

LogicalResult Extraction::checkBindings(Operation *root,
                                        ArrayRef<Binding> bindings) {
  for (auto [number, name] : llvm::enumerate(options.parameters))
    if (llvm::none_of(bindings, [number = number](const Binding &binding) {
          return binding.placeholder == number;
        }))
      return emitError(kernel.getLoc())
             << "the parameter '" << name
             << "' is repeated or not in the template";
  for (auto [placeholder, operand] : bindings) {
    if (placeholder < options.parameters.size())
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
  SmallVector<Value> arguments(options.parameters.size());
  for (auto [placeholder, operand] : llvm::reverse(bindings))
    if (placeholder < arguments.size())
      arguments[placeholder] = operand->get();

  OpBuilder builder = declarationBuilder(kernel);
  auto rule = RuleOp::create(builder, loc, options.substName,
                             llvm::to_vector_of<StringRef>(options.parameters),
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

LogicalResult Extraction::run() {
  FailureOr<SmallVector<Site>> sites = isolateSites(
      kernel, options.within, [&](Operation *op) { return matches(op); });
  if (failed(sites))
    return failure();
  if (sites->empty())
    return emitError(kernel.getLoc())
           << "no expression matches '" << options.pattern << "'";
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

LogicalResult extractSubst(KernelOp kernel,
                           const ExtractSubstOptions &options) {
  Extraction extraction(kernel, options);
  if (failed(KernelNames(kernel).claimName(options.substName)) ||
      failed(extraction.parse()))
    return failure();
  return editOrRestore(kernel, [&] { return extraction.run(); });
}

namespace {

struct ExtractSubstPass : KernelPass<impl::ExtractSubstBase<ExtractSubstPass>> {
  using KernelPass::KernelPass;

  ExtractSubstOptions getOptions() {
    return {substName, pattern, llvm::to_vector(parameters), within};
  }

  bool appliesTo(KernelOp op) override {
    // The transformation reports a malformed template when it parses it again.
    ThreadDiagnosticHandler quiet(&getContext(),
                                  [](Diagnostic &) { return success(); });
    ExtractSubstOptions options = getOptions();
    Extraction extraction(op, options);
    auto stopAtMatch = [&](Operation *inner) {
      return WalkResult(failure(extraction.matches(inner)));
    };
    return succeeded(extraction.parse()) && hasStackMatch(op, within) &&
           op.walk(stopAtMatch).wasInterrupted();
  }

  LogicalResult transform(KernelOp op) override {
    return extractSubst(op, getOptions());
  }
};

} // namespace

} // namespace mlir::loopy
