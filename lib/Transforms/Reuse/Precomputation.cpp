// Builds a planned precomputation: its inames, temporary and instruction.

#include "DataFlow.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/ReusePasses.h"
#include "PrecomputePlan.h"
#include "Staging.h"

namespace mlir::loopy {

namespace {

class Precomputation {
public:
  Precomputation(KernelOp kernel, KernelNames &names,
                 const PrecomputeTarget &target, const Precomputing &how)
      : kernel(kernel), names(names), how(how), rule(target.rule),
        sites(target.sites), loc(target.sites[0].op->getLoc()), sets(kernel),
        plan(sets, names, target, how) {}

  FailureOr<Staged> run(Changes &changes);

private:
  std::string axisName(const PrecomputePlan::Axis &axis);
  Tag tagFor(const PrecomputePlan::Axis &axis, StringRef given);
  LogicalResult createInames();
  LogicalResult createTemporary();
  LogicalResult reuseTemporary(Type dtype, AddressSpaceAttr space);
  Value buildUse(OpBuilder &builder, ArrayRef<Subscript> subscripts);
  LogicalResult createStage();
  FailureOr<SmallVector<Access>> readsOf(const Reference &use);
  LogicalResult orderStage(DataFlow &flow);
  void markComputedTargets();
  void addBarrier();
  LogicalResult replaceUses();
  LogicalResult refuseSubscript() const {
    return emitError(loc) << "isl gave up on a subscript of the temporary";
  }

  KernelOp kernel;
  KernelNames &names;
  const Precomputing &how;
  RuleOp rule;
  ArrayRef<Site> sites;
  Location loc;
  KernelSets sets;
  ExpandedView view{sets};
  SmallVector<OwningOpRef<scf::IfOp>> holders;
  PrecomputePlan plan;
  SmallVector<InstructionOp> users;
  /// One for each axis of the temporary.
  SmallVector<Value> inames;
  VariableOp temporary;
  InstructionOp stage;
};

} // namespace

std::string Precomputation::axisName(const PrecomputePlan::Axis &axis) {
  if (axis.iname)
    return nameOf(axis.iname).str();
  return cast<StringAttr>(rule.getParameters()[axis.parameter]).str();
}

Tag Precomputation::tagFor(const PrecomputePlan::Axis &axis, StringRef given) {
  for (const auto &[key, tag] : how.axisTags)
    if (key == given || key == axisName(axis) ||
        key == std::to_string(axis.parameter))
      return tag;
  return how.tag;
}

LogicalResult Precomputation::createInames() {
  const Footprint &footprint = plan.getFootprint();
  if (how.inameNames.size() > plan.getAxes().size())
    return emitError(kernel.getLoc())
           << "cannot " << plan.getAction() << ": it has "
           << plan.getAxes().size() << " axes, but got "
           << how.inameNames.size() << " names for them";
  OpBuilder builder = declarationBuilder(kernel);
  // The names may leave out the axes that the temporary does not get.
  SmallVector<std::string> wanted = how.inameNames;
  if (wanted.size() == footprint.getKeptAxes().size()) {
    wanted.assign(plan.getAxes().size(), "");
    for (auto [position, name] :
         llvm::zip(footprint.getKeptAxes(), how.inameNames))
      wanted[position] = name;
  }
  wanted.resize(plan.getAxes().size());
  for (auto [position, axis, name] : llvm::enumerate(plan.getAxes(), wanted)) {
    TagAttr tag = tagFor(axis, name).get(kernel.getContext());
    InameOp iname = names.findIname(name);
    if (!name.empty() && !iname && failed(names.claimName(name)))
      return failure();
    if (name.empty())
      name = freshNumberedName(names,
                               (axis.iname ? rule.getName().str() + "_" : "") +
                                   axisName(axis));
    if (!llvm::is_contained(footprint.getKeptAxes(), position))
      continue;
    if (iname && (llvm::is_contained(inames, iname.getResult()) ||
                  llvm::is_contained(footprint.getOuter(), iname.getResult())))
      return emitError(kernel.getLoc())
             << "cannot " << plan.getAction() << ": '" << name
             << "' is another of its loops already";
    inames.push_back(iname ? iname : InameOp::create(builder, loc, name, tag));
  }
  return success();
}

LogicalResult Precomputation::reuseTemporary(Type dtype,
                                             AddressSpaceAttr space) {
  auto refuse = [&](StringRef reason) {
    return emitError(kernel.getLoc())
           << "cannot " << plan.getAction() << " into '" << temporary.getName()
           << "': " << reason;
  };
  Layout layout = temporary.getLayout();
  const Layout &needed = plan.getFootprint().getLayout();
  if (!temporary.isTemporary())
    return refuse("it is no temporary");
  if (dtype != temporary.getDtype())
    return refuse("it has another dtype");
  if (space && temporary.getSpace() && space != temporary.getSpaceAttr())
    return refuse("it has another address space");
  if (needed.extents.size() != layout.extents.size())
    return refuse("it has another number of axes");
  for (auto [extent, least] : llvm::zip(layout.extents, needed.extents)) {
    isl::Set tooShort = isl::lt(sets.affine(extent, layout.parameters),
                                sets.affine(least, needed.parameters));
    if (isl::isEmpty(tooShort & sets.assumptions()) == isl::Answer::Yes)
      continue;
    if (!isa<AffineConstantExpr>(extent) || !isa<AffineConstantExpr>(least) ||
        !layout.strides.empty())
      return refuse("it may be too small, and cannot grow");
    extent = least;
  }
  temporary.setLayout(layout);
  if (space)
    temporary.setSpaceAttr(space);
  return success();
}

LogicalResult Precomputation::createTemporary() {
  MLIRContext *context = kernel.getContext();
  Type dtype = how.dtype ? how.dtype : dtypeOf(rule.getValue());
  if (dtype.isIndex())
    dtype = IntegerType::get(context, 32);
  auto space = how.space ? AddressSpaceAttr::get(context, *how.space) : nullptr;
  std::string name = how.temporaryName;
  if ((temporary = names.findVariable(name)))
    return reuseTemporary(dtype, space);
  if (name.empty())
    name = freshNumberedName(names, rule.getName());
  else if (failed(names.claimName(name)))
    return failure();
  OpBuilder builder = declarationBuilder(kernel);
  temporary = VariableOp::create(builder, loc, name, Role::Temporary, dtype,
                                 plan.getFootprint().getLayout());
  temporary.setSpaceAttr(space);
  if (!inames.empty())
    temporary.setAxisNamesAttr(
        builder.getStrArrayAttr(llvm::map_to_vector(inames, nameOf)));
  return success();
}

/// A use of the rule with one subscript for each axis, or null if isl gave up.
Value Precomputation::buildUse(OpBuilder &builder,
                               ArrayRef<Subscript> subscripts) {
  SmallVector<Value> arguments(rule.getBody()->getNumArguments());
  for (auto [axis, subscript] : llvm::zip(plan.getAxes(), subscripts))
    if (!axis.iname)
      arguments[axis.parameter] = subscript.build(
          builder, loc, rule.getBody()->getArgument(axis.parameter).getType(),
          sets.universe());
  if (llvm::is_contained(arguments, Value()))
    return {};
  return ApplyOp::create(builder, loc, rule, arguments);
}

/// Makes the rules behind `use` read `values` in the place of inames.
static LogicalResult
substituteInames(KernelSets &sets, Operation *use,
                 const DenseMap<Value, const Subscript *> &values) {
  SmallVector<OpOperand *> operands;
  for (RuleOp copy : copyRulesFor(use))
    copy.walk([&](Operation *op) {
      for (OpOperand &operand : op->getOpOperands())
        if (values.contains(operand.get()) && isValueUse(operand))
          operands.push_back(&operand);
    });
  for (OpOperand *operand : operands) {
    OpBuilder builder(operand->getOwner());
    Value value = values.at(operand->get())
                      ->build(builder, operand->getOwner()->getLoc(),
                              builder.getIndexType(), sets.universe());
    if (!value)
      return failure();
    operand->set(value);
  }
  return success();
}

LogicalResult Precomputation::createStage() {
  std::string id = how.instructionId;
  if (names.findInstruction(id))
    return emitError(kernel.getLoc())
           << "kernel '" << kernel.getSymName()
           << "' already has an instruction '" << id << "'";
  SmallVector<Value> within(plan.getFootprint().getOuter());
  llvm::append_range(within, inames);
  OpBuilder builder(users.front());
  stage = InstructionOp::create(
      builder, loc, names.freshId(id.empty() ? rule.getName() : id), within);

  builder.setInsertionPointToEnd(stage.getBody());
  SmallVector<Subscript> element = plan.getFootprint().elementAt(inames);
  DenseMap<Value, const Subscript *> values;
  for (auto [axis, subscript] : llvm::zip(plan.getAxes(), element))
    if (axis.iname)
      values[axis.iname] = &subscript;
  Value use = buildUse(builder, element);
  if (!use || failed(substituteInames(sets, use.getDefiningOp(), values)))
    return refuseSubscript();
  StoreOp::create(builder, loc,
                  convert(builder, loc, use, dtypeOf(rule.getValue()),
                          temporary.getDtype()),
                  temporary, inames);
  expandRuleUse(use.getDefiningOp<ApplyOp>());
  return success();
}

/// What the stage will read in the place of `use`, as accesses beside `use`.
FailureOr<SmallVector<Access>> Precomputation::readsOf(const Reference &use) {
  auto user = use.op->getParentOfType<InstructionOp>();
  OpBuilder builder(use.op);
  // A conditional that is always taken keeps the copy apart from other uses.
  auto holder = scf::IfOp::create(
      builder, loc, buildConstant(builder, loc, builder.getI1Type(), 1));
  holders.emplace_back(holder);
  builder.setInsertionPointToStart(holder.thenBlock());
  if (!buildUse(builder, use.subscripts))
    return refuseSubscript();
  if (failed(expandRuleUses(holder)))
    return failure();
  SmallVector<Access> reads;
  holder.walk([&](LoadOp load) { reads.push_back(accessOf(load)); });
  for (Value bound : boundsOf(sets, plan.getFootprint(), stage))
    reads.push_back({holder, user, asVariable(bound)});
  return reads;
}

LogicalResult Precomputation::orderStage(DataFlow &flow) {
  SetVector<Value> variables = readVariables(stage);
  variables.insert_range(boundsOf(sets, plan.getFootprint(), stage));
  variables.remove_if([](Value variable) {
    return !asVariable(variable).getBaseStorage() &&
           writersOf(variable).empty();
  });
  if (failed(flow.gather(variables.getArrayRef(),
                         [](const Access &access) { return access.isWrite; })))
    return failure();

  SmallVector<Conflict, 0> conflicts;
  for (const PrecomputePlan::Use &use : plan.getUses())
    for (const Reference &reference : use.references) {
      FailureOr<SmallVector<Access>> reads = SmallVector<Access>();
      if (!variables.empty() && failed(reads = readsOf(reference)))
        return failure();
      for (const Access &read : *reads)
        llvm::append_range(conflicts, flow.conflictsOf(read));
    }
  flow.orderFirst(stage, conflicts);
  return flow.checkAtomics(conflicts);
}

/// A store does not become a scatter because its subscript is read back.
void Precomputation::markComputedTargets() {
  if (!llvm::all_of(readVariables(stage),
                    [](Value v) { return asVariable(v).isScalarArgument(); }))
    return;
  DenseSet<Operation *> replaced;
  for (const PrecomputePlan::Use &use : plan.getUses())
    for (const Reference &reference : use.references)
      replaced.insert(reference.op);
  for (InstructionOp user : users)
    for (StoreOp store : user.getBody()->getOps<StoreOp>()) {
      bool isAffected = false;
      for (Value index : store.getIndices())
        walkExpression(
            index, [&](Operation *op) { isAffected |= replaced.contains(op); });
      if (isAffected && !isIndirect(sets, accessOf(store)))
        user->setDiscardableAttr(dependentMark,
                                 UnitAttr::get(user.getContext()));
    }
}

void Precomputation::addBarrier() {
  SmallVector<Value> loops =
      llvm::filter_to_vector(plan.getFootprint().getOuter(), [](Value iname) {
        return asIname(iname).isSequential();
      });
  OpBuilder builder(users.front());
  auto barrier = InstructionOp::create(
      builder, loc, names.freshId(rule.getName() + "_barrier"), loops,
      stage.getResult());
  builder.setInsertionPointToEnd(barrier.getBody());
  BarrierOp::create(builder, loc, Scope::Global);
  for (InstructionOp user : users)
    user.addDependency(barrier);
}

LogicalResult Precomputation::replaceUses() {
  auto sources = llvm::map_to_vector(
      plan.getAxes(), [](const auto &axis) { return axis.parameter; });
  for (const PrecomputePlan::Use &use : plan.getUses()) {
    Operation *op = use.site.op;
    FailureOr<SmallVector<Value>> indices =
        Placement(plan.getFootprint(), use.references[0], sources)
            .build(sets, op, op->getOperands().drop_front());
    if (failed(indices))
      return failure();
    OpBuilder builder(op);
    Value result = op->getResult(0);
    auto load = LoadOp::create(builder, op->getLoc(), temporary, *indices);
    Changes::stage(load);
    result.replaceAllUsesWith(convert(builder, op->getLoc(), load,
                                      temporary.getDtype(), dtypeOf(result)));
  }
  return success();
}

FailureOr<Staged> Precomputation::run(Changes &changes) {
  if (failed(view.addSites(sites)) || failed(plan.make(view)))
    return failure();
  users = instructionsOf(llvm::map_to_vector(
      plan.getUses(), [](const auto &use) { return use.site; }));
  DataFlow flow(sets, view, users, plan.getAction());
  bool isShared = names.findVariable(how.temporaryName);
  if (failed(createInames()) || failed(createTemporary()) ||
      failed(createStage()) ||
      (isShared && failed(flow.takeTurns(stage, temporary))) ||
      failed(orderStage(flow)))
    return failure();
  holders.clear();
  markComputedTargets();
  sets.forgetExpressions();
  view.close();
  if (failed(confineStage(sets, plan.getFootprint(), stage, inames)) ||
      failed(replaceUses()))
    return failure();
  if (temporary.getSpace() == AddressSpace::Global) {
    llvm::for_each(stage.getWithin(), forgetIndependence);
    addBarrier();
  }
  tidyRules(kernel);
  changes.stagings.push_back(
      {temporary,
       stage,
       {},
       SmallVector<Value>(plan.getFootprint().getOuter())});
  return Staged{temporary, {stage, inames}, {}};
}

FailureOr<Staged> precomputeSites(KernelOp kernel, KernelNames &names,
                                  Changes &changes,
                                  const PrecomputeTarget &target,
                                  const Precomputing &how) {
  return Precomputation(kernel, names, target, how).run(changes);
}

std::optional<SmallVector<Value>> readOuter(Arguments &arguments,
                                            StringRef flag) {
  if (arguments.text(flag) == guessedInames)
    return std::nullopt;
  return arguments.inames(flag, Arguments::Optional);
}

StringRef leadingName(StringRef text) {
  return text.trim().take_while(
      [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

} // namespace mlir::loopy
