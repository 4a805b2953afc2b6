// Which reads of a temporary find a value that their own copy of it was given.

#include "LoopyDialect/Analysis/Coverage.h"
#include "LoopyDialect/Dialect/Editing.h"

namespace mlir::loopy {

using isl::own;

Coverage::Coverage(KernelSets &sets, LoopNesting &nesting,
                   ArrayRef<const Access *> accesses)
    : sets(sets), nesting(nesting) {
  for (const Access *access : accesses)
    if (access->isWrite)
      writes.insert(access);
}

std::optional<SmallVector<Value>> Coverage::fillsVariable(const Access &write) {
  auto [entry, isNew] = fills.try_emplace(&write);
  SetVector<Value> swept(write.indices.begin(), write.indices.end());
  auto isLoop = [](Value index) {
    return asIname(index) && asIname(index).isSequential();
  };
  if (!isNew || write.isLinear || swept.size() < write.indices.size() ||
      !llvm::all_of(swept, isLoop))
    return entry->second;
  SmallVector<Value> inames = write.getInames(), outer = inames;
  llvm::erase_if(outer, [&](Value iname) { return swept.contains(iname); });

  Layout layout = VariableOp(write.variable).getLayout();
  isl::Set box = sets.instances(outer) & sets.assumptions();
  for (auto [iname, extent] : llvm::zip(swept, layout.extents))
    box = box & isl::le(sets.constant(0), sets.of(iname)) &
          isl::lt(sets.of(iname), sets.affine(extent, layout.parameters));
  if (isl::isSubset(box, sets.withoutData(sets.instances(inames))) ==
      isl::Answer::Yes)
    entry->second = outer;
  return entry->second;
}

bool Coverage::plainlyCovers(const Access &write, const Access &read) {
  InstructionOp writer = write.instruction, reader = read.instruction;
  if (!haveSameAxes(write, read) || writer.getCondition() ||
      !sets.getOrder().precedes(writer, reader))
    return false;
  auto areShared = [&](ValueRange inames) {
    return llvm::all_of(inames,
                        [&](Value iname) { return reader.isWithin(iname); });
  };
  if (areShared(writer.getWithin()))
    return llvm::equal(write.indices, read.indices, areEquivalent);
  std::optional<SmallVector<Value>> outer = fillsVariable(write);
  return outer && areShared(*outer) &&
         llvm::none_of(write.indices,
                       [&](Value iname) { return reader.isWithin(iname); });
}

isl::Set Coverage::uncovered(const Access &read, SameCopy sameCopy) {
  if (writes.anyConflicting(read, [&](const Access &write) {
        return plainlyCovers(write, read);
      }))
    return sets.nothing();
  isl::Set rest =
      sets.rename(evaluatedInstances(sets, read.op).set, read.getInames(), 1) &
      sets.assumptions();
  writes.anyConflicting(read, [&](const Access &write) {
    isl::Set flow =
        own(isl_set_params(findConflicts(sets, write, read).set.release()));
    flow = flow & nesting.happensBefore(write, read) & sameCopy(write, read);
    rest = rest - isl::projectOut(flow, sets.ids(write.getInames()));
    return isl::isEmpty(rest) != isl::Answer::No;
  });
  return rest;
}

} // namespace mlir::loopy
