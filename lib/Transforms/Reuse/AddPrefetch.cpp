// Copies the part of an array that some loops read into a temporary.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "Precomputation.h"
#include "Staging.h"

#include <deque>

namespace mlir::loopy {

using knl::Expr;

/// Whether `divisor` is the extent of an axis of `array`, and no constant.
static bool isPeriod(KernelSets &sets, Value divisor, VariableOp array,
                     unsigned axis) {
  Layout layout = array.getLayout();
  isl::PwAff period = sets.affine(divisor);
  if (!period || (axis == 0 && layout.unsized) ||
      isa<AffineConstantExpr>(layout.extents[axis]))
    return false;
  isl::PwAff extent = sets.affine(layout.extents[axis], layout.parameters);
  return isl::isSubset(sets.assumptions(), isl::eq(period, extent)) ==
         isl::Answer::Yes;
}

/// Makes each subscript such as `(i + n - 1) % n` of the `sites` a plain
/// `i - 1`. Gives the axes on which that happened.
static SetVector<unsigned> unwrapSubscripts(VariableOp array,
                                            ArrayRef<Site> sites) {
  KernelSets sets(array.getParentOp());
  SetVector<unsigned> periodic;
  for (const Site &site : sites)
    for (auto [axis, index] :
         llvm::enumerate(cast<LoadOp>(site.op).getIndicesMutable())) {
      auto mod = index.get().getDefiningOp<ModOp>();
      if (!mod || !isPeriod(sets, mod.getRhs(), array, axis))
        continue;
      SmallVector<Term> terms = termsOf(mod.getLhs());
      llvm::erase_if(
          terms, [&](Term term) { return areAlike(term.value, mod.getRhs()); });
      OpBuilder builder(site.op);
      index.set(buildSum(builder, mod.getLoc(), mod.getType(), terms));
      periodic.insert(axis);
    }
  return periodic;
}

/// The rule `name(parameters) := array[parameters]`, which wraps around on the
/// `periodic` axes.
static RuleOp createFetchRule(VariableOp array, StringRef name, StringRef stem,
                              ArrayRef<std::string> tags,
                              ArrayRef<unsigned> periodic, Location loc) {
  SmallVector<std::string> parameters;
  for (unsigned axis = 0; axis < array.getRank(); ++axis)
    parameters.push_back(stem.str() + "_dim_" + axisLabel(array, axis));
  OpBuilder builder = declarationBuilder(array.getParentOp());
  auto rule = RuleOp::create(
      builder, loc, name, llvm::to_vector_of<StringRef>(parameters),
      SmallVector<Type>(array.getRank(), builder.getIndexType()));
  builder.setInsertionPointToEnd(rule.getBody());
  SmallVector<Value> indices(rule.getBody()->getArguments());
  Layout layout = array.getLayout();
  for (unsigned axis : periodic)
    indices[axis] = ModOp::create(
        builder, loc, indices[axis],
        buildAffineExpr(builder, loc, layout.extents[axis], [&](unsigned at) {
          return buildIndexValue(builder, loc, layout.parameters[at]);
        }));
  auto load = LoadOp::create(builder, loc, array, indices);
  if (!tags.empty())
    load.setTagsAttr(
        builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(tags)));
  YieldOp::create(builder, loc, load.getResult());
  return rule;
}

FailureOr<Staged> addPrefetch(Transaction &edit, VariableOp array,
                              const Precomputing &given) {
  KernelOp kernel = edit.getKernel();
  std::deque<knl::Source> sources;
  PrecomputeTarget target = {{}, array};
  for (const std::string &text : given.footprint) {
    const Expr *element =
        sources.emplace_back(text, kernel.getLoc()).parseExpression();
    if (!element)
      return failure();
    target.patterns.push_back({&sources.back(), element->operands});
  }
  std::string stem = array.getName().str();
  for (const std::string &tag : given.useTags)
    stem += "_" + tag;
  KernelNames names(kernel);
  Precomputing how = given;
  if (how.temporaryName.empty())
    how.temporaryName = KernelNames(names).freshName(stem + "_fetch");
  if (how.ruleName.empty())
    how.ruleName = names.freshName(stem + "_fetch_rule");
  else if (failed(names.claimName(how.ruleName)))
    return failure();

  FailureOr<Staged> staged;
  auto step = [&](Changes &changes) -> LogicalResult {
    auto sites = isolateSites(kernel, how.within, [&](Operation *op) {
      auto load = dyn_cast<LoadOp>(op);
      return load && load.getVariableOp() == array && !load.getLinear() &&
             carriesTags(op, how.useTags);
    });
    if (failed(sites))
      return failure();
    if (sites->empty())
      return edit.emitError()
             << "found no read of '" << withTags(array.getName(), how.useTags)
             << "' to prefetch";
    target.sites = *sites;
    SetVector<unsigned> periodic = unwrapSubscripts(array, target.sites);
    target.rule =
        createFetchRule(array, how.ruleName, stem, how.useTags,
                        periodic.getArrayRef(), sites->front().op->getLoc());
    for (Site &site : target.sites) {
      if (periodic.empty())
        break;
      IRRewriter rewriter(site.op);
      site.op = rewriter.replaceOpWithNewOp<ApplyOp>(
          site.op, target.rule, cast<LoadOp>(site.op).getIndices());
    }
    return staged = precomputeSites(kernel, names, changes, target, how);
  };
  if (failed(edit.apply("add-prefetch", "prefetching '" + array.getName() + "'",
                        step)))
    return failure();
  return staged;
}

/// Reads `var-name` and the footprint into `how`. Null after an error.
static VariableOp readVariable(Arguments &arguments, Precomputing &how) {
  auto refuse = [&](StringRef message) {
    arguments.reject() << message;
    return nullptr;
  };
  std::string written = arguments.text("var-name");
  if (written.empty())
    return refuse("--add-prefetch needs 'var-name'");
  knl::Source source(written, arguments.getKernel().getLoc());
  const Expr *variable = source.parseExpression();
  if (!variable)
    return nullptr;
  bool hasSubscripts = variable->is(Expr::Kind::Subscript);
  if ((!hasSubscripts && !variable->is(Expr::Kind::Name)) || variable->isLinear)
    return refuse("'var-name' must be a variable, with or without subscripts");
  if (hasSubscripts)
    how.footprint = {written};
  for (const std::string &entry : arguments.texts("footprint-subscripts")) {
    if (hasSubscripts)
      return refuse(
          "with 'footprint-subscripts', 'var-name' has no subscripts");
    StringRef text = StringRef(entry).trim();
    if (text.size() > 1 && StringRef("([").contains(text.front()) &&
        text.contains(','))
      text = text.drop_front().drop_back();
    how.footprint.push_back((variable->text + "[" + text + "]").str());
  }
  how.useTags = llvm::to_vector_of<std::string>(variable->getTags());
  return arguments.getNames().requireVariable(variable->text);
}

const Transformation AddPrefetchTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      Precomputing how = {readStaging(arguments, "sweep-inames"),
                          readOuter(arguments, "fetch-outer-inames")};
      how.temporaryName = arguments.text("temporary-name");
      how.instructionId = arguments.text("prefetch-insn-id");
      how.ruleName = arguments.text("rule-name");
      how.inameNames = arguments.texts("dim-arg-names");
      VariableOp array = arguments ? readVariable(arguments, how) : nullptr;
      return array ? LogicalResult(addPrefetch(edit, array, how)) : failure();
    },
    [](Arguments &arguments) {
      return arguments.getNames().findVariable(
                 leadingName(arguments.text("var-name"))) &&
             hasPlaces(arguments) && arguments.hasInames("sweep-inames");
    }};

} // namespace mlir::loopy
