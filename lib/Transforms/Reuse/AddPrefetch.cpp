// Copies the part of an array that some loops read into a temporary.

#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "Precomputation.h"
#include "StackMatch.h"
#include "Staging.h"

#include <deque>

namespace mlir::loopy {

#define GEN_PASS_DEF_ADDPREFETCH
#include "LoopyDialect/Transforms/ReusePasses.h.inc"

using knl::Expr;

/// Reads `var-name` and the footprint, and returns the former.
static const Expr *readVariable(KernelOp kernel,
                                const AddPrefetchOptions &options,
                                std::deque<knl::Source> &sources,
                                SmallVectorImpl<Pattern> &patterns) {
  auto parse = [&](StringRef text) {
    return sources.emplace_back(text, kernel.getLoc()).parseExpression();
  };
  auto refuse = [&](StringRef message) {
    emitError(kernel.getLoc()) << message;
    return nullptr;
  };
  if (options.varName.empty())
    return refuse("--add-prefetch needs 'var-name'");
  const Expr *variable = parse(options.varName);
  if (!variable)
    return nullptr;
  bool hasSubscripts = variable->is(Expr::Kind::Subscript);
  if ((!hasSubscripts && !variable->is(Expr::Kind::Name)) || variable->isLinear)
    return refuse("'var-name' must be a variable, with or without subscripts");
  if (hasSubscripts && !options.footprintSubscripts.empty())
    return refuse("with 'footprint-subscripts', 'var-name' has no subscripts");
  if (hasSubscripts)
    patterns.push_back({&sources.back(), variable->operands});
  for (StringRef text : options.footprintSubscripts) {
    text = text.trim();
    if (text.size() > 1 && StringRef("([").contains(text.front()) &&
        text.contains(','))
      text = text.drop_front().drop_back();
    const Expr *element = parse((variable->text + "[" + text + "]").str());
    if (!element)
      return nullptr;
    patterns.push_back({&sources.back(), element->operands});
  }
  return variable;
}

/// The rule `name(parameters) := array[parameters]`.
static RuleOp createFetchRule(VariableOp array, StringRef name, StringRef stem,
                              ArrayRef<StringRef> tags, Location loc) {
  SmallVector<std::string> parameters;
  for (unsigned axis = 0; axis < array.getRank(); ++axis)
    parameters.push_back(stem.str() + "_dim_" + axisLabel(array, axis));
  OpBuilder builder = declarationBuilder(array.getParentOp());
  auto rule = RuleOp::create(
      builder, loc, name, llvm::to_vector_of<StringRef>(parameters),
      SmallVector<Type>(array.getRank(), builder.getIndexType()));
  builder.setInsertionPointToEnd(rule.getBody());
  auto load =
      LoadOp::create(builder, loc, array, rule.getBody()->getArguments());
  if (!tags.empty())
    load.setTagsAttr(builder.getStrArrayAttr(tags));
  YieldOp::create(builder, loc, load.getResult());
  return rule;
}

static PrecomputeOptions toPrecompute(const AddPrefetchOptions &options) {
  PrecomputeOptions result;
  result.sweepInames = options.sweepInames;
  result.precomputeInames = options.dimArgNames;
  result.precomputeOuterInames = options.fetchOuterInames;
  result.defaultTag = options.defaultTag;
  result.fetchBoundingBox = options.fetchBoundingBox;
  result.temporaryName = options.temporaryName;
  result.temporaryAddressSpace = options.temporaryAddressSpace.empty()
                                     ? options.temporaryScope
                                     : options.temporaryAddressSpace;
  result.computeInsnId = options.prefetchInsnId;
  return result;
}

LogicalResult addPrefetch(KernelOp kernel, const AddPrefetchOptions &options) {
  std::deque<knl::Source> sources;
  PrecomputeTarget target;
  const Expr *variable =
      readVariable(kernel, options, sources, target.patterns);
  KernelNames names(kernel);
  if (!variable || !(target.array = names.requireVariable(variable->text)))
    return failure();
  SmallVector<StringRef> tags = variable->getTags();
  std::string stem = variable->text.str();
  for (StringRef tag : tags)
    stem += "_" + tag.str();

  PrecomputeOptions general = toPrecompute(options);
  if (general.temporaryName.empty())
    general.temporaryName = KernelNames(names).freshName(stem + "_fetch");
  std::string ruleName = options.ruleName;
  if (ruleName.empty())
    ruleName = names.freshName(stem + "_fetch_rule");
  else if (failed(names.claimName(ruleName)))
    return failure();

  return editOrRestore(kernel, [&]() -> LogicalResult {
    auto sites = isolateSites(kernel, options.within, [&](Operation *op) {
      auto load = dyn_cast<LoadOp>(op);
      return load && load.getVariableOp() == target.array &&
             !load.getLinear() &&
             llvm::all_of(tags, [&](auto tag) { return carriesTag(op, tag); });
    });
    if (failed(sites))
      return failure();
    if (sites->empty())
      return emitError(kernel.getLoc())
             << "found no read of '" << options.varName << "' to prefetch";
    target.sites = *sites;
    target.rule = createFetchRule(target.array, ruleName, stem, tags,
                                  sites->front().op->getLoc());
    return precomputeSites(kernel, names, target, general);
  });
}

namespace {

struct AddPrefetchPass : KernelPass<impl::AddPrefetchBase<AddPrefetchPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    KernelNames names(op);
    return names.findVariable(leadingName(varName)) &&
           hasStackMatch(op, within) &&
           llvm::all_of(sweepInames,
                        [&](StringRef name) { return names.findIname(name); });
  }

  LogicalResult transform(KernelOp op) override {
    return addPrefetch(op,
                       {varName, llvm::to_vector(sweepInames),
                        llvm::to_vector(dimArgNames), defaultTag, ruleName,
                        temporaryName, temporaryAddressSpace, temporaryScope,
                        llvm::to_vector(footprintSubscripts), fetchBoundingBox,
                        fetchOuterInames, prefetchInsnId, within});
  }
};

} // namespace

} // namespace mlir::loopy
