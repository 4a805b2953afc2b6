// Infers the address space of temporaries from their writers' subscripts.

#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Names.h"
#include "Stages.h"

namespace mlir::loopy {

/// The space that one store asks for.
template <typename AccessOp>
static AddressSpace impliedSpace(AccessOp store) {
  AddressSpace space = AddressSpace::Private;
  if (store.getIndices().empty())
    return space;
  DenseSet<Value> used(store.getIndices().begin(), store.getIndices().end());
  for (Operation *op : expressionOps(store.getIndices()))
    op->walk(
        [&](Operation *inner) { used.insert_range(inner->getOperands()); });

  for (AddressSpace wider : {AddressSpace::Local, AddressSpace::Global}) {
    SmallVector<Value> present, missing;
    for (Value iname : enclosingInames(store))
      if (wider == AddressSpace::Local ? asIname(iname).isLocal()
                                       : asIname(iname).isGroup())
        (used.contains(iname) ? present : missing).push_back(iname);
    if (!present.empty() && missing.empty())
      space = wider;
    else if (!present.empty())
      emitWarning(store.getLoc())
          << "'" << store.getVariableOp().getName() << "' is not made "
          << stringifyAddressSpace(wider) << ": its subscript uses "
          << quotedNames(present) << " but not " << quotedNames(missing);
  }
  return space;
}

LogicalResult inferAddressSpaces(KernelOp kernel) {
  struct Choice {
    AddressSpace space;
    Operation *reason;
  };
  DenseMap<StringAttr, Choice> choices;
  auto choose = [&](VariableOp variable, Choice choice) -> LogicalResult {
    Choice first =
        choices.try_emplace(variable.getStorageName(), choice).first->second;
    if (first.space == choice.space)
      return success();
    InFlightDiagnostic error = emitError(choice.reason->getLoc());
    error << "'" << variable.getStorageName().getValue() << "' would be "
          << stringifyAddressSpace(choice.space) << " here, but "
          << stringifyAddressSpace(first.space) << " elsewhere";
    error.attachNote(first.reason->getLoc())
        << "choose one address space with 'space=' or "
           "--set-temporary-address-space";
    return error;
  };

  for (VariableOp variable : kernel.getOps<VariableOp>())
    if (variable.getSpace() &&
        failed(choose(variable, {*variable.getSpace(), variable})))
      return failure();
  auto noteWrite = [&](auto store) {
    VariableOp variable = store.getVariableOp();
    auto known = choices.find(variable.getStorageName());
    bool isDeclared =
        known != choices.end() && isa<VariableOp>(known->second.reason);
    return variable.isTemporary() && !isDeclared
               ? choose(variable, {impliedSpace(store), store})
               : success();
  };
  for (InstructionOp instruction : kernel.getOps<InstructionOp>()) {
    for (StoreOp store : instruction.getBody()->getOps<StoreOp>())
      if (failed(noteWrite(store)))
        return failure();
    for (SubarrayOp part : instruction.getBody()->getOps<SubarrayOp>())
      if (writtenVariables(instruction).contains(part.getVariable()) &&
          failed(noteWrite(part)))
        return failure();
  }
  for (VariableOp variable : kernel.getOps<VariableOp>())
    if (variable.isTemporary())
      variable.setSpace(choices.lookup(variable.getStorageName()).space);
  return success();
}

} // namespace mlir::loopy
