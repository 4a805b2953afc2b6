// Decides what a precomputation holds, before the kernel is changed.

#include "PrecomputePlan.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "Staging.h"

namespace mlir::loopy {

PrecomputePlan::PrecomputePlan(KernelSets &sets, const KernelNames &names,
                               const PrecomputeTarget &target,
                               const Precomputing &how)
    : sets(sets), names(names), target(target), how(how), rule(target.rule),
      sweep(how.sweep), captured(freeInames(rule.getValue())),
      reduced(reducedInames(rule)) {}

std::string PrecomputePlan::getAction() const {
  if (VariableOp array = target.array)
    return "prefetch '" + array.getName().str() + "'";
  return "precompute '" + RuleOp(rule).getName().str() + "'";
}

InFlightDiagnostic PrecomputePlan::refuse(Location loc) const {
  return emitError(loc) << "cannot " << getAction() << ": ";
}

LogicalResult PrecomputePlan::readSites(const ExpandedView &view) {
  SmallVector<Operation *> skipped;
  for (auto [number, site] : llvm::enumerate(target.sites)) {
    Use use = {site};
    for (Operation *image : view.imagesOf(number))
      if (auto reference = Reference::of(
              sets, image, image->getOperands().drop_front(), sweep))
        use.references.push_back(*reference);
    if (view.imagesOf(number).empty())
      continue;
    bool fits = !use.references.empty() &&
                (uses.empty() || !target.patterns.empty() ||
                 use.references[0].hasSameOffsets(uses[0].references[0]));
    if (!fits) {
      skipped.push_back(site.op);
      continue;
    }
    llvm::append_range(generators, use.references);
    uses.push_back(use);
  }
  StringRef what = target.array ? "subscripts" : "arguments";
  if (uses.empty())
    return refuse(skipped.empty() ? rule.getLoc() : skipped[0]->getLoc())
           << "no use has " << what << " that are affine in the swept inames";
  if (target.patterns.empty())
    for (Operation *op : skipped)
      emitWarning(op->getLoc()) << "cannot " << getAction() << " for this use: "
                                << "its " << what << " are not affine";
  return success();
}

LogicalResult PrecomputePlan::readPatterns() {
  if (target.patterns.empty())
    return success();
  SmallVector<Reference, 0> own = std::exchange(generators, {});
  patterns = std::make_unique<PatternReader>(sets, names, target.array, sweep);
  for (const Pattern &pattern : target.patterns) {
    if (pattern.operands.size() != rule.getParameters().size())
      return refuse() << "the footprint '" << pattern.source->getText().str()
                      << "' has " << pattern.operands.size() << " axes, not "
                      << rule.getParameters().size();
    FailureOr<Reference> reference = patterns->read(pattern, own);
    if (failed(reference))
      return failure();
    if (!generators.empty() && !reference->hasSameOffsets(generators[0]))
      return refuse() << "its footprints differ in more than affine terms";
    generators.push_back(*reference);
  }
  return success();
}

LogicalResult PrecomputePlan::chooseDefaultAxes() {
  auto isSettled = [&](Value iname) {
    return passed.contains(iname) || llvm::is_contained(sweep, iname);
  };
  for (Value iname : sweep) {
    if (!captured.contains(iname) && passed.contains(iname))
      continue;
    // Python loopy gives an unused iname an axis if another one stays outside.
    if (!captured.contains(iname) && llvm::all_of(captured, isSettled))
      return refuse() << "it does not depend on the swept iname '"
                      << nameOf(iname) << "'";
    axes.push_back({-1, iname});
  }
  for (int parameter : llvm::seq<int>(rule.getParameters().size()))
    axes.push_back({parameter});
  return success();
}

LogicalResult PrecomputePlan::readAxes() {
  auto parameters =
      llvm::to_vector(rule.getParameters().getAsValueRange<StringAttr>());
  auto isListed = [&](Axis axis) {
    return llvm::any_of(axes, [&](const Axis &other) {
      return other.parameter == axis.parameter && other.iname == axis.iname;
    });
  };
  for (StringRef name : how.storageAxes) {
    size_t position = llvm::find(parameters, name) - parameters.begin();
    if (size_t number; !name.getAsInteger(10, number))
      position = number;
    Axis axis = position < parameters.size() ? Axis{int(position)}
                                             : Axis{-1, names.findIname(name)};
    if ((axis.parameter < 0 && !axis.iname) || isListed(axis))
      return refuse() << "the storage axis '" << name.str()
                      << "' is repeated, or is no parameter and no iname";
    axes.push_back(axis);
  }
  for (Value iname : sweep)
    if (captured.contains(iname) && !isListed({-1, iname}))
      return refuse() << "the swept iname '" << nameOf(iname)
                      << "' must be a storage axis";
  for (int parameter : llvm::seq<int>(parameters.size()))
    if (!isListed({parameter}))
      axes.push_back({parameter});
  return success();
}

/// Turns one subscript for each parameter into one for each axis.
void PrecomputePlan::arrangeSubscripts(Reference &reference) {
  reference.subscripts = llvm::map_to_vector(axes, [&](const Axis &axis) {
    return axis.iname ? Subscript{sets.of(axis.iname)}
                      : reference.subscripts[axis.parameter];
  });
}

SetVector<Value> PrecomputePlan::guessOuter() const {
  SetVector<Value> variables, inherited;
  auto addRead = [&](Operation *op) {
    if (auto load = dyn_cast<LoadOp>(op))
      variables.insert(load.getVariable());
  };
  walkThroughRules(rule, addRead);
  for (const Subscript &subscript : generators[0].subscripts)
    for (const Term &term : subscript.offset)
      walkExpression(term.value, addRead);
  variables.insert_range(sets.dataParameters(reduced.getArrayRef()));
  variables.insert_range(sets.dataParameters(passed.getArrayRef()));
  variables.insert_range(sets.dataParameters(captured.getArrayRef()));
  for (Value variable : variables)
    inherited.insert_range(inheritedInames(variable));
  inherited.insert_range(
      rangeInames(sets, reduced, uses[0].references[0].inames));
  for (const Use &use : uses)
    inherited.remove_if([&](Value iname) {
      return !llvm::is_contained(use.references[0].inames, iname);
    });
  return inherited;
}

FailureOr<SmallVector<Value>> PrecomputePlan::chooseOuter() {
  SetVector<Value> needed = passed, outer;
  needed.insert_range(captured);
  if (!how.outer) {
    outer = needed;
    outer.insert_range(guessOuter());
    outer.set_subtract(sweep);
    return sortLike(uses[0].references[0], outer);
  }
  outer.insert_range(*how.outer);
  for (Value iname : sweep)
    if (outer.contains(iname))
      return refuse() << "'" << nameOf(iname) << "' is both swept and outer";
  for (Value iname : needed)
    if (!outer.contains(iname) && !llvm::is_contained(sweep, iname))
      return refuse() << "it depends on '" << nameOf(iname)
                      << "', which is neither swept nor outer";
  return sortLike(uses[0].references[0], outer);
}

/// Checks that the rule's reductions keep their ranges outside the loops that
/// are around `use`.
LogicalResult PrecomputePlan::checkReductions(const Reference &use) const {
  ArrayRef<Value> outer = footprint->getOuter();
  SetVector<Value> bounding = rangeInames(sets, reduced, use.inames);
  bounding.insert_range(rangeInames(sets, reduced, outer));
  for (Value iname : bounding)
    if (!llvm::is_contained(outer, iname) ||
        !llvm::is_contained(use.inames, iname))
      return refuse(use.op->getLoc())
             << "the range of " << quotedNames(reduced.getArrayRef())
             << " depends on '" << nameOf(iname) << "', which is not outer";
  return success();
}

LogicalResult PrecomputePlan::keepCoveredUses() {
  auto isCovered = [&](const Reference &reference) {
    return footprint->covers(reference);
  };
  for (Use &use : uses) {
    if (!llvm::all_of(use.references, isCovered)) {
      if (target.patterns.empty())
        return refuse(use.site.op->getLoc())
               << "instruction '" << use.site.instruction.getName()
               << "' is not within all of "
               << quotedNames(footprint->getOuter());
      use.references.clear();
    }
    for (const Reference &reference : use.references)
      if (failed(checkReductions(reference)))
        return failure();
  }
  llvm::erase_if(uses, [](const Use &use) { return use.references.empty(); });
  if (uses.empty())
    return refuse() << "no use lies within the footprint";
  return success();
}

LogicalResult PrecomputePlan::make(const ExpandedView &view) {
  if (failed(readSites(view)) || failed(readPatterns()))
    return failure();
  for (const Reference &generator : generators) {
    passed.insert_range(generator.getSubscriptInames());
    if (!generator.op)
      passed.insert_range(generator.inames);
  }
  if (failed(how.storageAxes.empty() ? chooseDefaultAxes() : readAxes()))
    return failure();
  for (const Axis &axis : axes)
    if (axis.iname)
      captured.insert(axis.iname);
  FailureOr<SmallVector<Value>> outer = chooseOuter();
  if (failed(outer))
    return failure();

  for (Use &use : uses)
    for (Reference &reference : use.references)
      arrangeSubscripts(reference);
  for (Reference &generator : generators) {
    arrangeSubscripts(generator);
    if (generator.op)
      continue;
    SetVector<Value> inames = generator.getSubscriptInames();
    inames.insert_range(generator.inames);
    inames.insert_range(*outer);
    generator.instances.set =
        generator.instances.set & sets.instances(inames.getArrayRef());
  }
  Value subject = target.array ? Value(VariableOp(target.array)) : Value(rule);
  footprint =
      Footprint::compute(sets, subject, generators, *outer, how.isBoundingBox);
  return footprint ? keepCoveredUses() : failure();
}

} // namespace mlir::loopy
