// The order of instances, and the copies of temporaries.

#include "LoopyDialect/Analysis/Execution.h"
#include "LoopyDialect/Analysis/EarlyExits.h"
#include "LoopyDialect/Analysis/Grid.h"
#include "LoopyDialect/Dialect/Editing.h"

namespace mlir::loopy {

Event::Event(const Access &access)
    : instruction(access.instruction), inames(access.getInames()) {
  if (access.isWrite)
    for (Operation &op : *instruction.getBody()) {
      rank += isa<StoreOp, SubarrayOp>(op);
      if (&op == access.op)
        break;
    }
}

Execution::Execution(KernelOp kernel)
    : sets(kernel, KernelSets::ByCases), nesting(sets), accesses(sets),
      storages(accesses.groupByStorage(kernel.list<InstructionOp>())) {
  for (auto [position, op] : llvm::enumerate(sets.getOrder().getSorted()))
    positions[op] = position;
  if (llvm::any_of(kernel.getOps<InameOp>(),
                   [](InameOp op) { return op.isLane(); }))
    findUnrolledLanes();
}

ArrayRef<const Access *> Execution::accessesTo(VariableOp variable) const {
  auto *found = storages.find(variable.getStorageName());
  return found == storages.end() ? ArrayRef<const Access *>() : found->second;
}

bool Execution::anyWrite(const Access &access,
                         function_ref<bool(const Access &)> test) {
  VariableOp variable = access.variable;
  std::unique_ptr<AccessIndex> &index = writes[variable.getStorageName()];
  if (!index) {
    index = std::make_unique<AccessIndex>();
    for (const Access *other : accessesTo(variable))
      if (other->isWrite)
        index->insert(other);
  }
  return index.get()->anyConflicting(access, test);
}

bool Execution::precedes(InstructionOp a, InstructionOp b) {
  if (!completeOrder)
    return positions[a] < positions[b];
  InstructionOrder &order = sets.getOrder();
  return order.precedes(a, b) || (!order.precedes(b, a) && completeOrder(a, b));
}

SmallVector<Value> Execution::orderingLoops(const Event &a, const Event &b) {
  InstructionOp instruction = a.instruction;
  if (instruction != b.instruction)
    return nesting.sharedLoops(instruction, a.inames, b.instruction, b.inames);
  SmallVector<Value> loops = nesting.sort(instruction.getWithin());
  std::stable_partition(loops.begin(), loops.end(),
                        [&](Value v) { return nesting.isSequential(v); });
  return loops;
}

isl::Set Execution::before(const Event &a, unsigned copyOfA, const Event &b,
                           unsigned copyOfB) {
  SmallVector<Value> loops = orderingLoops(a, b);
  isl::Set earlier = earlierIteration(sets, loops, copyOfA, copyOfB);
  bool leads = a.instruction == b.instruction
                   ? a.rank < b.rank
                   : precedes(a.instruction, b.instruction);
  return leads ? earlier | sameIteration(sets, loops, copyOfA, copyOfB)
               : earlier;
}

AddressSpace spaceImpliedBy(const Access &write) {
  VariableOp variable = write.variable;
  if (!variable.isTemporary() || variable.getSpace() || write.indices.empty())
    return variable.getEffectiveSpace();
  auto usesAll = [&](bool (InameOp::*isOfKind)()) {
    auto inames = llvm::filter_to_vector(
        write.getInames(), [&](Value v) { return (asIname(v).*isOfKind)(); });
    return !inames.empty() && llvm::all_of(inames, [&](Value iname) {
      return isSubscriptedBy(write, iname);
    });
  };
  if (usesAll(&InameOp::isGroup))
    return AddressSpace::Global;
  return usesAll(&InameOp::isLocal) ? AddressSpace::Local
                                    : AddressSpace::Private;
}

AddressSpace Execution::spaceOf(VariableOp variable) {
  AddressSpace widest = variable.getEffectiveSpace();
  if (!variable.isTemporary() || variable.getSpace())
    return widest;
  for (const Access *access : accessesTo(variable)) {
    if (auto declared = VariableOp(access->variable).getSpace())
      return *declared;
    if (access->isWrite)
      widest = std::max(widest, spaceImpliedBy(*access));
  }
  return widest;
}

AddressSpace Execution::meantSpaceOf(VariableOp variable) {
  auto meant = variable->getAttrOfType<StringAttr>(meantSpaceMark);
  return symbolizeAddressSpace(meant ? meant.getValue() : "")
      .value_or(spaceOf(variable));
}

bool Execution::crossesInterruption(const Access &write, Value loop) {
  if (!nesting.isSequential(loop) || nesting.isEnteredOnce(loop) ||
      isSubscriptedBy(write, loop))
    return false;
  ArrayRef<const Access *> all = accessesTo(write.variable);
  return llvm::all_of(all,
                      [&](const Access *access) {
                        return llvm::is_contained(access->getInames(), loop);
                      }) &&
         llvm::any_of(all, [&](const Access *read) {
           return !read->isWrite &&
                  !llvm::is_contained(orderingLoops(write, *read), loop) &&
                  read->instruction != write.instruction;
         });
}

Copies Execution::copiesOf(VariableOp variable, AddressSpace space) {
  Copies copies;
  if (space == AddressSpace::Global)
    return copies;
  auto add = [](auto &list, auto entry) {
    if (!llvm::is_contained(list, entry))
      list.push_back(entry);
  };
  for (const Access *access : accessesTo(variable)) {
    if (!access->isWrite)
      continue;
    for (Value value : InstructionOp(access->instruction).getWithin()) {
      InameOp iname = asIname(value);
      if (space == AddressSpace::Private && crossesInterruption(*access, value))
        add(copies.inames, value);
      if (nesting.isSequential(value) ||
          (space == AddressSpace::Local && !iname.isGroup()))
        continue;
      if (iname.isGroup() || iname.hasTag(TagKind::Local))
        add(copies.axes, iname.getTagAttr());
      else if (!isSubscriptedBy(*access, value))
        add(copies.inames, value);
    }
  }
  return copies;
}

const Copies &Execution::copiesOf(VariableOp variable) {
  std::unique_ptr<Copies> &copies = knownCopies[variable.getStorageName()];
  if (!copies)
    copies =
        std::make_unique<Copies>(copiesOf(variable, meantSpaceOf(variable)));
  return *copies;
}

SmallVector<std::pair<Value, Value>> Copies::pair(ValueRange a,
                                                  ValueRange b) const {
  SmallVector<std::pair<Value, Value>> pairs;
  for (Value iname : a) {
    TagAttr tag = asIname(iname).getTagAttr();
    bool isOnAxis = llvm::is_contained(axes, tag);
    if ((isOnAxis || llvm::is_contained(inames, iname)) &&
        llvm::is_contained(b, iname))
      pairs.emplace_back(iname, iname);
    else if (Value other = isOnAxis ? Grid::Axis{tag}.inameAmong(b) : Value())
      pairs.emplace_back(iname, other);
  }
  return pairs;
}

isl::Set Execution::sameCopy(const Copies &copies, ValueRange a,
                             unsigned copyOfA, ValueRange b, unsigned copyOfB) {
  auto indexOf = [&](Value iname, unsigned copy) {
    auto [entry, isNew] = firstValues.try_emplace(iname);
    if (isNew)
      entry->second = firstValue(sets, iname);
    return entry->second ? sets.of(iname, copy) - entry->second
                         : sets.of(iname, copy);
  };
  isl::Set same = sets.universe();
  for (auto [x, y] : copies.pair(a, b))
    same = same & (x == y ? sameIteration(sets, x, copyOfA, copyOfB)
                          : isl::eq(indexOf(x, copyOfA), indexOf(y, copyOfB)));
  return same;
}

Estimate Execution::overlaps(const Access &a, const Access &b) {
  Estimate pairs = findConflicts(sets, a, b);
  if (pairs.isExact || a.variable != b.variable)
    return pairs;
  auto marked = llvm::filter_to_vector(a.getInames(), [&](Value iname) {
    return asIname(iname)->hasAttr(independentMark) &&
           InstructionOp(b.instruction).isWithin(iname);
  });
  // The proof behind the mark passed over each iteration's own scratch values.
  auto isProved = [&](const Access &access) {
    return !VariableOp(access.variable).isTemporary() ||
           spaceOf(access.variable) == AddressSpace::Global ||
           llvm::any_of(marked,
                        [&](Value v) { return isSubscriptedBy(access, v); });
  };
  if (!marked.empty() && isProved(a) && isProved(b))
    pairs.set = pairs.set & sameIteration(sets, marked);
  return pairs;
}

Estimate Execution::conflicts(const Access &a, const Access &b) {
  Estimate pairs = overlaps(a, b);
  pairs.set = pairs.set & sameCopy(copiesOf(a.variable), a.getInames(), 0,
                                   b.getInames(), 1);
  return pairs;
}

bool declareNosync(const Access &a, const Access &b) {
  VariableOp variable = a.variable;
  auto declare = [&](AddressSpace space) {
    return declaresNosync(a.instruction, b.instruction, space) ||
           declaresNosync(b.instruction, a.instruction, space);
  };
  if (variable.isTemporary() && !variable.getSpace())
    return declare(spaceImpliedBy(a.isWrite ? a : b));
  return declare(variable.getEffectiveSpace());
}

void Execution::findUnrolledLanes() {
  SetVector<Value> found;
  for (auto &[storage, list] : storages) {
    VariableOp variable = list.front()->variable;
    bool isPrivate = spaceOf(variable) == AddressSpace::Private;
    for (Value lane : copiesOf(variable, AddressSpace::Private).inames) {
      auto keepsValueInLane = [&](const Access *access) {
        if (!InstructionOp(access->instruction).isWithin(lane))
          // A reduction over the lanes must see each one's value.
          return !isPrivate && !llvm::is_contained(access->getInames(), lane);
        return !isPrivate ||
               (!access->isLinear && !isa<InstructionOp>(access->op) &&
                !variable.getBaseStorage() &&
                (access->isWrite || isCovered(*access, {{}, {lane}})));
      };
      if (asIname(lane).isLane() && !llvm::all_of(list, keepsValueInLane))
        found.insert(lane);
    }
  }
  for (InameOp iname : getKernel().getOps<InameOp>()) {
    if (iname.isLane() && llvm::any_of(iname->getUses(), [](OpOperand &use) {
          return isa<ScanOp>(use.getOwner()) && !isValueUse(use);
        }))
      found.insert(iname);
    // Each lane leaves an endless loop in its own time.
    VariableOp flag = iname.isSequential() ? findExitFlag(iname) : nullptr;
    if (flag && isEndless(sets, iname))
      for (Value lane : copiesOf(flag, AddressSpace::Private).inames)
        if (asIname(lane).isLane())
          found.insert(lane);
  }
  unrolledLanes = llvm::to_vector(found);
  for (Value lane : unrolledLanes)
    nesting.unroll(lane);
  knownCopies.clear();
  covers.clear();
}

} // namespace mlir::loopy
