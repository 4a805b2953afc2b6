// Computes a substitution rule ahead of its uses, into a temporary.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "Precomputation.h"
#include "Staging.h"

#include <deque>

namespace mlir::loopy {

using knl::Expr;

/// Parses uses of one rule, and returns the first.
static const Expr *readUses(KernelOp kernel, ArrayRef<std::string> texts,
                            std::deque<knl::Source> &sources,
                            SmallVectorImpl<Pattern> &patterns) {
  const Expr *first = nullptr;
  for (const std::string &text : texts) {
    const Expr *use =
        sources.emplace_back(text, kernel.getLoc()).parseExpression();
    if (!use)
      return nullptr;
    first = first ? first : use;
    if ((!use->is(Expr::Kind::Name) && !use->is(Expr::Kind::Call)) ||
        use->text != first->text || use->getTags() != first->getTags() ||
        use->getTags().size() > 1) {
      emitError(kernel.getLoc()) << "'subst-use' must name one rule with at "
                                    "most one tag, or list uses of it";
      return nullptr;
    }
    if (use->is(Expr::Kind::Call))
      patterns.push_back({&sources.back(), use->operands});
  }
  return first;
}

/// The version of the rule that stands for those of all `sites`.
static RuleOp commonVersion(ArrayRef<Site> sites) {
  RuleOp common = cast<ApplyOp>(sites[0].op).getRuleOp();
  DenseSet<Operation *> seen = {common};
  for (const Site &site : sites) {
    RuleOp rule = cast<ApplyOp>(site.op).getRuleOp();
    if (!seen.insert(rule).second)
      continue;
    if (!areAlike(common.getValue(), rule.getValue())) {
      InFlightDiagnostic error = emitError(site.op->getLoc());
      error << "cannot precompute '" << rule.getName()
            << "': it stands for another expression here than in instruction '"
            << InstructionOp(sites[0].instruction).getName() << "'";
      error.attachNote() << "choose the uses with 'within' or a tag";
      return {};
    }
    if (common.getValue().getType().isIndex())
      common = rule;
  }
  return common;
}

FailureOr<Staged> precompute(Transaction &edit, RuleOp rule,
                             const Precomputing &how) {
  KernelOp kernel = edit.getKernel();
  std::deque<knl::Source> sources;
  PrecomputeTarget target;
  if (!how.footprint.empty() &&
      !readUses(kernel, how.footprint, sources, target.patterns))
    return failure();
  StringRef name = rule.getName();
  FailureOr<Staged> staged;
  auto step = [&](Changes &changes) -> LogicalResult {
    KernelNames names(kernel);
    auto sites = isolateSites(kernel, how.within, [&](Operation *op) {
      auto apply = dyn_cast<ApplyOp>(op);
      return apply && apply.getRuleOp().getName() == name &&
             carriesTags(op, how.useTags);
    });
    if (failed(sites))
      return failure();
    if (sites->empty())
      return edit.emitError()
             << "found no use of '" << withTags(name, how.useTags)
             << "' to precompute";
    target.sites = *sites;
    target.rule = commonVersion(target.sites);
    if (target.rule)
      staged = precomputeSites(kernel, names, changes, target, how);
    return staged;
  };
  if (failed(edit.apply("precompute", "precomputing '" + name + "'", step)))
    return failure();
  return staged;
}

static LogicalResult readAndPrecompute(Transaction &edit,
                                       Arguments &arguments) {
  Precomputing how = {readStaging(arguments, "sweep-inames"),
                      readOuter(arguments, "precompute-outer-inames")};
  how.footprint = arguments.texts("subst-use");
  if (how.footprint.empty())
    arguments.reject() << "--precompute needs 'subst-use'";
  how.temporaryName = arguments.text("temporary-name");
  how.instructionId = arguments.text("compute-insn-id");
  how.inameNames = arguments.texts("precompute-inames");
  how.storageAxes = arguments.texts("storage-axes");
  for (const std::string &entry : arguments.texts("storage-axis-to-tag")) {
    auto [axis, tag] = StringRef(entry).split(':');
    how.axisTags.emplace_back(axis, arguments.parseTag(tag));
  }
  if (std::string dtype = arguments.text("dtype");
      !dtype.empty() && !(how.dtype = parseDtype(edit.getContext(), dtype)))
    arguments.reject() << "'" << dtype << "' is no dtype";

  std::deque<knl::Source> sources;
  SmallVector<Pattern> patterns;
  const Expr *use =
      arguments ? readUses(edit.getKernel(), how.footprint, sources, patterns)
                : nullptr;
  if (!use)
    return failure();
  how.useTags = llvm::to_vector_of<std::string>(use->getTags());
  SmallVector<RuleOp> versions = arguments.getNames().requireRules(use->text);
  return success(!versions.empty() &&
                 succeeded(precompute(edit, versions[0], how)));
}

const Transformation PrecomputeTransformation = {
    readAndPrecompute, [](Arguments &arguments) {
      return hasPlaces(arguments) &&
             !arguments.getNames()
                  .findRules(leadingName(arguments.text("subst-use")))
                  .empty();
    }};

} // namespace mlir::loopy
