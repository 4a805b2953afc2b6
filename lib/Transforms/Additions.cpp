// Adding declarations and instructions to a kernel.

#include "LoopyDialect/Transforms/Additions.h"

namespace mlir::loopy {

Additions::Additions(KernelOp kernel) : sets(kernel), names(kernel) {
  if (auto instructions = kernel.getOps<InstructionOp>(); !instructions.empty())
    first = *instructions.begin();
}

OpBuilder Additions::declare() {
  return first ? OpBuilder(first)
               : OpBuilder::atBlockEnd(sets.getKernel().getBody());
}

VariableOp Additions::addTemporary(Location loc, const Twine &name, Type dtype,
                                   AddressSpace space, const Layout &layout) {
  OpBuilder builder = declare();
  auto variable = VariableOp::create(builder, loc, names.freshName(name),
                                     Role::Temporary, dtype, layout);
  variable.setSpace(space);
  return variable;
}

InameOp Additions::addIname(Location loc, const Twine &name, TagAttr tag) {
  OpBuilder builder = declare();
  return InameOp::create(builder, loc, names.freshName(name), tag);
}

LogicalResult Additions::addDomain(Location loc, ValueRange inames,
                                   ValueRange outer, const isl::Set &points) {
  OpBuilder builder = declare();
  if (sets.createDomain(builder, loc, inames,
                        isl::gist(points, sets.instances(outer))))
    return success();
  return emitError(loc) << "the domain of " << quotedNames(inames)
                        << " is too complex";
}

InstructionOp Additions::addInstruction(Operation *position, const Twine &id,
                                        ValueRange within, ValueRange after) {
  OpBuilder builder(position);
  auto instruction = InstructionOp::create(builder, position->getLoc(),
                                           names.freshId(id), within, after);
  if (position == first)
    first = instruction;
  return instruction;
}

void addAssumption(KernelSets &sets, const isl::Set &fact) {
  KernelOp kernel = sets.getKernel();
  auto builder = OpBuilder::atBlockBegin(kernel.getBody());
  for (Operation &op : *kernel.getBody())
    if (isa<VariableOp, DomainOp, AssumeOp>(op))
      builder.setInsertionPointAfter(&op);
  if (!isl::isUniverse(fact))
    sets.createAssumption(builder, kernel.getLoc(), fact);
}

static ArrayAttr join(ArrayAttr a, ArrayAttr b) {
  if (!a || !b)
    return a ? a : b;
  SetVector<Attribute> all(a.begin(), a.end());
  all.insert_range(b);
  return ArrayAttr::get(a.getContext(), all.getArrayRef());
}

void shareAttributes(InstructionOp whole, ArrayRef<InstructionOp> parts) {
  auto handles = llvm::map_to_vector(
      parts, [](InstructionOp part) -> Value { return part; });
  SetVector<Operation *> users(llvm::from_range, whole->getUsers());
  for (Operation *op : users) {
    auto user = dyn_cast<InstructionOp>(op);
    if (user && llvm::is_contained(user.getNosyncLocal(), whole.getResult()))
      user.getNosyncLocalMutable().append(handles);
    if (user && llvm::is_contained(user.getNosyncGlobal(), whole.getResult()))
      user.getNosyncGlobalMutable().append(handles);
  }
  for (InstructionOp part : parts) {
    part.getNosyncLocalMutable().append(whole.getNosyncLocal());
    part.getNosyncGlobalMutable().append(whole.getNosyncGlobal());
    if (!part.getPriority() && whole.getPriority())
      part.setPriority(whole.getPriority());
    part.setTagsAttr(join(part.getTagsAttr(), whole.getTagsAttr()));
    part.setGroupsAttr(join(part.getGroupsAttr(), whole.getGroupsAttr()));
    part.setConflictsAttr(
        join(part.getConflictsAttr(), whole.getConflictsAttr()));
    if (whole.getPartial())
      part.setPartial(true);
  }
}

void adoptUnchecked(KernelOp kernel, KernelOp source) {
  kernel.setUncheckedAttr(
      join(kernel.getUncheckedAttr(), source.getUncheckedAttr()));
}

} // namespace mlir::loopy
