// Checks how a launch uses its hardware axes.

#include "LoopyDialect/Analysis/Checks.h"
#include "LoopyDialect/Dialect/Names.h"

namespace mlir::loopy {

/// Whether `tag` is an axis that a reduction has used up in an earlier launch.
static bool isReducedAway(LaunchOp launch, TagAttr tag) {
  return llvm::all_of(instructionsUnder(launch),
                      [](InstructionOp op) {
                        return op.getPartial() || op.getBarrier();
                      }) &&
         llvm::any_of(launch->getParentOfType<KernelOp>().getOps<InameOp>(),
                      [&](InameOp iname) { return iname.getTagAttr() == tag; });
}

static LogicalResult checkAxis(LaunchOp launch, const Grid &grid,
                               const Grid::Axis &axis) {
  Value first = axis.inames.front();
  unsigned number = axis.tag.getNumber();
  if (number > 2)
    return emitError(first.getLoc())
           << "'" << nameOf(first) << "' is tagged " << axis.tag.str()
           << ", but hardware has only the axes 0, 1 and 2";
  TagAttr previous =
      TagAttr::get(first.getContext(), axis.tag.getKind(), number - 1);
  if (number &&
      llvm::none_of(
          grid.getAxes(),
          [&](const Grid::Axis &other) { return other.tag == previous; }) &&
      !isReducedAway(launch, previous))
    return emitError(first.getLoc())
           << "'" << nameOf(first) << "' is tagged " << axis.tag.str()
           << ", but no iname of its launch is tagged " << previous.str();
  for (Value iname : axis.inames)
    if (!grid.lowerBound(iname)) {
      InFlightDiagnostic error = emitError(iname.getLoc());
      error << "'" << nameOf(iname) << "' is tagged " << axis.tag.str()
            << ", but has no bounds that are known at launch";
      error.attachNote() << "bound it by scalar arguments, or split it and tag "
                            "the inner iname";
      return error;
    }
  return success();
}

static LogicalResult checkUse(InstructionOp instruction,
                              const Grid::Axis &axis) {
  auto inames =
      llvm::filter_to_vector(instruction.getWithin(), [&](Value iname) {
        return asIname(iname).getTagAttr() == axis.tag;
      });
  if (inames.size() > 1)
    return emitError(instruction.getLoc())
           << "instruction '" << instruction.getName() << "' uses the axis "
           << axis.tag.str() << " more than once: " << quotedNames(inames);
  if (!inames.empty() || instruction.getPartial())
    return success();
  InFlightDiagnostic error = emitError(instruction.getLoc());
  error << "instruction '" << instruction.getName()
        << "' does not use the axis " << axis.tag.str()
        << ", which its launch has for " << quotedNames(axis.inames);
  error.attachNote()
      << "use --add-inames-for-unused-hw-axes or the attribute '{partial}', or "
         "give the instruction its own launch with a global barrier";
  return error;
}

/// Only the work-item itself has its prefix, though no iname says so.
static LogicalResult checkPrefixes(CollectiveOpInterface scan,
                                   LaunchOp launch) {
  SmallVector<InstructionOp> members = instructionsUnder(launch);
  auto isInPlace = [&](InstructionOp reader) {
    return reader && llvm::is_contained(members, reader) &&
           llvm::all_of(scan.getLocalAxes(), [&](int64_t axis) {
             return Grid::Axis{
                 TagAttr::get(scan.getContext(), TagKind::Local, axis)}
                 .inameAmong(reader.getWithin());
           });
  };
  for (StoreOp store : scan->getBlock()->getOps<StoreOp>()) {
    if (llvm::is_contained(
            scan->getResults().take_front(scan.getTerms().size()),
            store.getValue()))
      continue;
    for (Operation *user : store.getVariable().getUsers())
      if (user != store && !isInPlace(user->getParentOfType<InstructionOp>()))
        return emitError(user->getLoc())
               << "'" << nameOf(store.getVariable())
               << "' comes from a scan across the group, so it can only be "
                  "used in that launch, within the scan's axes";
  }
  return success();
}

static LogicalResult checkGroupOperation(CollectiveOpInterface reduce,
                                         LaunchOp launch, const Grid &grid) {
  auto instruction = cast<InstructionOp>(reduce->getParentOp());
  if (!instruction.getPartial())
    return emitError(reduce.getLoc())
           << "a reduction across a group leaves out its axes, so its "
              "instruction must be marked 'partial'";
  for (const Grid::Axis &axis : grid.getAxes()) {
    if (!axis.isLocal())
      continue;
    if (!isl::toInteger(axis.extent))
      return emitError(reduce.getLoc())
             << "a reduction over a local axis needs a constant group size, "
                "but "
             << quotedNames(axis.inames) << " has no constant bound";
    if (llvm::is_contained(reduce.getLocalAxes(), axis.tag.getNumber()) &&
        axis.inameAmong(instruction.getWithin()))
      return emitError(reduce.getLoc())
             << "instruction '" << instruction.getName()
             << "' reduces over the axis " << axis.tag.str()
             << ", which it also uses for '"
             << nameOf(axis.inameAmong(instruction.getWithin())) << "'";
  }
  SetVector<Value> variables = readVariables(instruction);
  variables.set_union(writtenVariables(instruction));
  for (Value variable : variables)
    if (!asVariable(variable).isScalarArgument() &&
        asVariable(variable).getEffectiveSpace() != AddressSpace::Private)
      return emitError(reduce.getLoc())
             << "a reduction across a group works on private variables, but '"
             << nameOf(variable) << "' is none";
  return reduce.givesPrefixes() ? checkPrefixes(reduce, launch) : success();
}

LogicalResult KernelChecker::checkAxes(LaunchOp launch, const Grid &grid) {
  for (const Grid::Axis &axis : grid.getAxes())
    if (failed(checkAxis(launch, grid, axis)))
      return failure();
  for (InstructionOp instruction : instructionsUnder(launch)) {
    if (instruction.getBody()->empty() || instruction.getBarrier())
      continue;
    for (const Grid::Axis &axis : grid.getAxes())
      if (failed(checkUse(instruction, axis)))
        return failure();
    if (CollectiveOpInterface collective = findGroupOperation(instruction))
      if (failed(checkGroupOperation(collective, launch, grid)))
        return failure();
  }
  return success();
}

} // namespace mlir::loopy
