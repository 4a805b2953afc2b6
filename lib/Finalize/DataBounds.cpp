// Prepares the temporaries that bound loops.

#include "Stages.h"

namespace mlir::loopy {

static InstructionOp soleWriter(Value variable) {
  auto stores = llvm::filter_to_vector(variable.getUsers(),
                                       llvm::IsaPred<StoreOp, SubarrayOp>);
  return stores.size() == 1 && isa<StoreOp>(stores[0])
             ? cast<InstructionOp>(stores[0]->getParentOp())
             : InstructionOp();
}

static bool isLocalIname(Value value) {
  return asIname(value) && asIname(value).isLocal();
}

/// The instructions that compute `bound`, if all work-items of a group would
/// get the same from them; otherwise nothing.
static SmallVector<InstructionOp> uniformWriters(KernelSets &sets,
                                                 Value bound) {
  SetVector<Value> needed;
  needed.insert(bound);
  SmallVector<InstructionOp> writers;
  for (size_t i = 0; i < needed.size(); ++i) {
    VariableOp variable = asVariable(needed[i]);
    if (variable.getEffectiveSpace() != AddressSpace::Private)
      continue;
    InstructionOp writer = soleWriter(variable);
    if (!writer || variable.getRank() || variable.getBaseStorage() ||
        writtenVariables(writer).size() > 1)
      return {};
    WalkResult varies = writer.walk([&](Operation *op) {
      return op != writer && (spansGroup(op) ||
                              llvm::any_of(op->getOperands(), isLocalIname))
                 ? WalkResult::interrupt()
                 : WalkResult::advance();
    });
    SetVector<Value> read = readVariables(writer);
    if (varies.wasInterrupted() || read.contains(variable))
      return {};
    needed.set_union(read);
    needed.insert_range(sets.dataParameters(writer.getWithin()));
    writers.push_back(writer);
  }
  return writers;
}

/// What computes the bounds of a loop on a local axis cannot be within it. Each
/// work-item along the axis does that for itself.
static void shareBoundsOfAxes(KernelSets &sets) {
  SetVector<Value> needed;
  for (InameOp iname : sets.getKernel().getOps<InameOp>())
    if (iname.isHardware())
      needed.insert_range(sets.dataParameters(iname.getResult()));
  for (size_t i = 0; i < needed.size(); ++i)
    for (Operation *user : needed[i].getUsers()) {
      if (!isa<StoreOp>(user) ||
          asVariable(needed[i]).getEffectiveSpace() != AddressSpace::Private)
        continue;
      auto writer = cast<InstructionOp>(user->getParentOp());
      writer.setPartial(true);
      needed.set_union(readVariables(writer));
    }
}

void settleDataBounds(KernelOp kernel) {
  SetVector<Value> bounds;
  for (DomainOp domain : kernel.getOps<DomainOp>())
    for (Value parameter : domain.getParameters())
      if (asVariable(parameter).isTemporary())
        bounds.insert(parameter);
  if (bounds.empty())
    return;

  KernelSets sets(kernel);
  shareBoundsOfAxes(sets);
  DenseMap<Value, InstructionOp> writers;
  for (Value bound : bounds)
    writers[bound] = soleWriter(bound);
  SmallVector<std::pair<InstructionOp, InstructionOp>> missing;
  InstructionOrder &order = sets.getOrder();
  for (InstructionOp instruction : kernel.getOps<InstructionOp>())
    for (Value bound : sets.dataParameters(instruction.getWithin()))
      if (InstructionOp writer = writers[bound];
          writer && !order.precedes(writer, instruction) &&
          !order.precedes(instruction, writer))
        missing.emplace_back(instruction, writer);
  for (auto [instruction, writer] : missing)
    instruction.addDependency(writer);

  for (Value bound : bounds)
    for (InstructionOp writer : uniformWriters(sets, bound)) {
      SmallVector<Value> within = writer.getWithin();
      llvm::erase_if(within, isLocalIname);
      if (within.size() == writer.getWithin().size())
        continue;
      writer.getWithinMutable().assign(within);
      writer.setPartial(true);
    }
}

} // namespace mlir::loopy
