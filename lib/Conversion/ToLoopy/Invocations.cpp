// Puts a copy of an invoked kernel, with its schedule, into the converted one.

#include "Converter.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Transforms/GpuPasses.h"

namespace mlir::loopy {

void Converter::addFence() {
  Due kind = std::exchange(due, Due::Nothing);
  if (kind == Due::Nothing ||
      (unfenced.empty() &&
       (!fence || kind == Due::Order || fence.getBarrier())))
    return;
  OpBuilder builder = atEnd();
  Location loc = current ? current->getLoc() : getKernel().getLoc();
  if (fence)
    unfenced.push_back(fence);
  fence = InstructionOp::create(builder, loc, nextName("then"), within,
                                std::exchange(unfenced, {}));
  if (kind == Due::Barrier) {
    builder.setInsertionPointToEnd(fence.getBody());
    BarrierOp::create(builder, loc, loopy::Scope::Global);
    hasBarriers = true;
  }
}

void Converter::bindArray(VariableOp formal, const Layout &layout,
                          const Array &actual, bool isConverted, bool hasGrid) {
  Location loc = formal.getLoc();
  Indices parameters = llvm::map_to_vector(
      layout.parameters, [&](Value value) { return sizes.of(value); });
  bool isSame = !actual.locate && !layout.offset && layout.strides.empty() &&
                layout.axes.empty();
  for (auto [axis, extent] : llvm::enumerate(layout.extents)) {
    AffineExpr needed = extent.replaceSymbols(parameters),
               given = actual.shape[axis];
    if (axis == 0 && layout.unsized)
      continue;
    isSame &= sizes.areEqual(needed, given);
    // A private kernel's sizes are those of its operands, so they make a
    // signature.
    if (isConverted && sizes.toVariable(given))
      equate(loc, needed, given);
    else
      require(loc, [&](KernelSets &sets) {
        return isl::le(sizes.toIsl(sets, needed), sizes.toIsl(sets, given));
      });
  }
  VariableOp variable = actual.buffer->variable;
  variable.setAtomic(variable.getAtomic() || formal.getAtomic());
  if (variable.isTemporary() && hasGrid)
    variable.setSpace(AddressSpace::Global);
  bool hasSameAxes = !actual.locate && variable.getRank() == formal.getRank();
  for (OpOperand &use : llvm::make_early_inc_range(formal->getUses())) {
    Operation *user = use.getOwner();
    use.set(variable);
    if (user->getInherentAttr("linear").value_or(Attribute())) {
      if (!isSame || variable.getStrides())
        std::ignore = refuse(
            user->getLoc(),
            "a linear subscript needs an array in the kernel's own layout");
      continue;
    }
    if (hasSameAxes)
      continue;
    MutableOperandRange indices =
        TypeSwitch<Operation *, MutableOperandRange>(user)
            .Case<LoadOp, StoreOp, SubarrayOp>(
                [](auto access) { return access.getIndicesMutable(); });
    Emitter b(user->getLoc(), user);
    indices.assign(subscripts(
        b, actual, llvm::map_to_vector(OperandRange(indices), [&](Value index) {
          std::optional<int64_t> number = getConstantIntValue(index);
          return number ? sizes.constant(*number) : sizes.of(index);
        })));
  }
}

void Converter::bindScalar(VariableOp formal, Value actual) {
  Type type = actual.getType();
  AffineExpr size = type.isInteger() && !type.isInteger(1) &&
                            !formal.getDtype().isUnsignedInteger()
                        ? indexOf(actual)
                        : AffineExpr();
  if (auto narrow = actual.getDefiningOp<arith::IndexCastOp>();
      !size && narrow) {
    size = indexOf(narrow.getIn());
    if (size)
      require(
          narrow.getLoc(),
          [&](KernelSets &sets) {
            isl::PwAff value = sizes.toIsl(sets, size);
            int64_t most = llvm::maxIntN(type.getIntOrFloatBitWidth());
            return isl::le(sets.constant(-most), value) &
                   isl::le(value, sets.constant(most));
          },
          /*isNeeded=*/true);
  }
  if (size && failed(sizes.replace(formal, size)))
    std::ignore =
        refuse(actual.getLoc(),
               "the sizes that '" + formal.getName() +
                   "' gives are not affine in the arguments, or never fit");
  for (Operation *user : llvm::to_vector(formal->getUsers())) {
    if (!isa<LoadOp>(user)) {
      std::ignore = refuse(actual.getLoc(), "the size '" + formal.getName() +
                                                "' depends on data");
      return;
    }
    Emitter b(user->getLoc(), user);
    user->getResult(0).replaceAllUsesWith(scalar(b, actual));
    user->erase();
  }
}

void Converter::convertInvocation(InvokeOp invoke) {
  Location loc = invoke.getLoc();
  OwningOpRef<KernelOp> callee = SymbolTable::lookupNearestSymbolFrom<KernelOp>(
                                     invoke, invoke.getCalleeAttr())
                                     .clone();
  dropSchedule(*callee);
  SmallVector<VariableOp> formals = callee->getArguments();
  bool hasGrid =
      llvm::any_of(callee->getOps<InameOp>(),
                   [](InameOp iname) { return iname.isHardware(); }) ||
      llvm::any_of(callee->getOps<InstructionOp>(),
                   [](InstructionOp op) { return bool(op.getBarrier()); });

  SmallVector<const Array *> actuals;
  bool hadUndefined = hasUndefined;
  for (OpOperand &use : invoke.getDpsInitsMutable()) {
    const Array *array = claim(use);
    yielded[invoke.getTiedOpResult(&use)] = array;
  }
  for (auto [formal, use] : llvm::zip(formals, invoke.getArgumentsMutable())) {
    const Array *&array = actuals.emplace_back(
        formal.isScalarArgument() ? nullptr : arrayOf(use.get()));
    if (array && invoke.isDpsInit(&use))
      array = yielded[invoke.getTiedOpResult(&use)];
    else if (array && formal.getRole() == Role::Input && !array->buffer)
      array = copyToTemporary(loc, *array);
    else if (array && formal.getRole() == Role::Input)
      storeFilling(*array->buffer);
    else if (array && failed(beginUpdate(loc, *array)))
      return;
  }
  hasUndefined = hadUndefined;
  endCarrying(invoke, within.size());
  for (size_t position : llvm::seq(actuals.size()))
    if (const Array *array = actuals[position];
        array && formals[position].getRole() != Role::Input &&
        llvm::count_if(actuals, [&](const Array *other) {
          return other && other->buffer == array->buffer &&
                 (other->isWhole || array->isWhole);
        }) > 1)
      std::ignore =
          refuse(loc, "the array for '" + formals[position].getName() +
                          "' overlaps another one");
  due = std::max(due, hasGrid ? Due::Barrier : Due::Order);
  addFence();

  // The callee's assumptions hold where it is invoked.
  isl::Set facts = KernelSets(*callee).assumptions();
  for (AssumeOp fact : callee->list<AssumeOp>())
    fact.erase();
  bool isConverted = callee->isPrivate();
  callee->setPublic();
  // A count of resident groups is for the callee's launches alone.
  if (Attribute count = (*callee)->removeAttr(residentGroupsMark))
    for (InameOp iname : callee->getOps<InameOp>())
      if (iname.isLocal())
        iname->setAttr(residentGroupsMark, count);
  for (NamedAttribute mark : (*callee)->getDiscardableAttrs())
    getKernel()->setAttr(mark.getName(), mark.getValue());
  std::string suffix = "_" + nextName("k");
  SmallVector<InstructionOp> instructions = callee->list<InstructionOp>();
  for (Operation &op : llvm::make_early_inc_range(callee->getOps())) {
    op.moveBefore(getKernel().getBody(), getKernel().getBody()->end());
    if (auto name = op.getAttrOfType<StringAttr>("name")) {
      std::string fresh = name.str();
      while (!names.insert(fresh).second)
        fresh += suffix;
      op.setAttr("name", StringAttr::get(op.getContext(), fresh));
    }
    if (auto variable = dyn_cast<VariableOp>(op);
        variable && variable.getBaseStorage())
      variable.setBaseStorage((*variable.getBaseStorage() + suffix).str());
  }
  for (InstructionOp instruction : instructions) {
    SmallVector<Value> loops = within;
    llvm::append_range(loops, instruction.getWithin());
    instruction.getWithinMutable().assign(loops);
    place(instruction);
  }
  if (ArrayAttr checks = callee->getUncheckedAttr())
    skipChecks(*kernel, checks);

  // The operands have layouts of their own.
  auto layouts = llvm::map_to_vector<0>(
      formals, [](VariableOp formal) { return formal.getLayout(); });
  for (VariableOp formal : formals)
    formal.setLayout(Layout::withExtents(
        loc.getContext(), SmallVector<int64_t>(formal.getRank())));
  for (auto [formal, actual] : llvm::zip(formals, invoke.getArguments()))
    if (formal.isScalarArgument())
      bindScalar(formal, actual);
  for (auto [formal, layout, actual] : llvm::zip(formals, layouts, actuals))
    if (actual && !refusal)
      bindArray(formal, layout, *actual, isConverted, hasGrid);
  require(
      loc,
      [&](KernelSets &sets) {
        for (VariableOp formal : formals)
          if (isl::uses(facts, sets.id(formal)))
            facts = isl::projectOut(
                facts & isl::eq(sets.of(formal),
                                sizes.toIsl(sets, sizes.of(formal))),
                sets.id(formal));
        return facts;
      },
      /*isNeeded=*/true);
  due = hasGrid ? Due::Barrier : Due::Order;
}

} // namespace mlir::loopy
