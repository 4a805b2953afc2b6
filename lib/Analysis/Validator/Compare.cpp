// Proves that two versions of a kernel have the same flow.
//
// The flow through a storage follows from the order of its conflicting accesses
// and from its cells. So most storages need no more than a look at their loops,
// and most others one question for each pair of accesses: does any conflict
// change direction? Only then, or if the cells change, are the flows computed.

#include "Comparison.h"
#include "LoopyDialect/Analysis/FrozenSets.h"
#include "LoopyDialect/Analysis/Grid.h"

namespace mlir::loopy {

using isl::Answer;

Comparison::Comparison(Execution &old, Execution &now, const Changes &changes)
    : old(old), now(now), sets(old.getSets()), changes(changes),
      links(old, now, changes) {
  // Ordering what the kernel left unordered is no change.
  old.completeOrder = [this](InstructionOp a, InstructionOp b) {
    InstructionOp x = links.imageOf(a), y = links.imageOf(b);
    return x && y && x != y ? this->now.precedes(x, y) : a->isBeforeInBlock(b);
  };
  DenseMap<Value, InstructionOp> latest;
  for (InstructionOp instruction : sets.getOrder().getSorted()) {
    InstructionOp last, image = links.imageOf(instruction);
    for (Value earlier : instruction.getAfter())
      if (InstructionOp other = latest.lookup(earlier);
          other && (!last || now.precedes(last, other)))
        last = other;
    isRegular &= !last || !image || now.precedes(last, image);
    latest[instruction] = image ? image : last;
  }
  for (Execution *side : {&old, &now})
    for (InameOp iname : side->getKernel().getOps<InameOp>())
      isRegular &= !side->getNesting().isSequential(iname) ||
                   side->getNesting().isEnteredOnce(iname);
}

std::pair<size_t, bool> Comparison::matchLoops(ArrayRef<Value> before,
                                               ArrayRef<Value> after,
                                               const Link &a, const Link &b) {
  for (auto [count, iname] : llvm::enumerate(before)) {
    ArrayRef<Value> parts = a.definitionOf(iname).parts;
    if (parts.empty() || parts != ArrayRef(b.definitionOf(iname).parts) ||
        parts != after.take_front(parts.size()))
      return {count, false};
    after = after.drop_front(parts.size());
  }
  return {before.size(), after.empty()};
}

/// Whether every pair of the accesses is ordered by the loops that it was, in
/// one iteration of the old loops `apart`, which have become `partsApart`.
bool Comparison::keepsLoops(AccessList list, ArrayRef<Value> apart,
                            ArrayRef<Value> partsApart) {
  if (!isRegular)
    return false;
  llvm::SmallMapVector<const Link *, const Access *, 4> kinds;
  for (const Access *access : list)
    if (links.imageOf(access->instruction))
      kinds.insert({&links.linkOf(*access), access});
  decltype(keptLoops) keptHere;
  auto keeps = [&](const Access &a, const Access &b, bool areTogether) {
    const Link &x = links.linkOf(a), &y = links.linkOf(b);
    auto [entry, isNew] = (apart.empty() ? keptLoops : keptHere)
                              .try_emplace({&x, &y, areTogether});
    if (!isNew)
      return entry->second;
    auto loops = [&](Execution &side, const Event &p, const Event &q) {
      SmallVector<Value> all =
          areTogether ? side.orderingLoops(p, p)
                      : side.getNesting().sharedLoops(p.instruction, p.inames,
                                                      p.instruction, q.inames);
      llvm::erase_if(all, [&](Value v) {
        return llvm::is_contained(&side == &old ? apart : partsApart, v);
      });
      return all;
    };
    return entry->second =
               matchLoops(loops(old, a, b),
                          loops(now, links.eventOf(a), links.eventOf(b)), x, y)
                   .second;
  };
  bool isShared = llvm::any_of(list, [&](const Access *access) {
    return access->instruction != list[0]->instruction;
  });
  for (const Access *write : list) {
    if (!write->isWrite || !links.imageOf(write->instruction))
      continue;
    if (!keeps(*write, *write, true))
      return false;
    for (auto [link, other] : kinds)
      if (isShared && !keeps(*write, *other, false))
        return false;
  }
  return true;
}

/// Whether the accesses share memory as they did.
bool Comparison::keepsCells(AccessList list) {
  VariableOp first = list[0]->variable, image = links.imageOf(first);
  if (!first.isTemporary())
    return true;
  const Copies &before = old.copiesOf(first), &after = now.copiesOf(image);
  SetVector<const Link *> kinds;
  DenseSet<Value> variables;
  for (const Access *access : list) {
    VariableOp variable = access->variable, other = links.imageOf(variable);
    if (!other || other.getStorageName() != image.getStorageName() ||
        other.getRank() != variable.getRank())
      return false;
    variables.insert(other);
    if (links.imageOf(access->instruction))
      kinds.insert(&links.linkOf(*access));
  }
  if (!llvm::all_of(now.accessesTo(image), [&](const Access *access) {
        return variables.contains(VariableOp(access->variable));
      }))
    return false;
  for (const Link *a : kinds)
    for (const Link *b : kinds) {
      auto pairs = before.pair(a->oldInames, b->oldInames);
      auto others = after.pair(a->newInames, b->newInames);
      auto isKept = [&](std::pair<Value, Value> pair) {
        ArrayRef<Value> x = a->definitionOf(pair.first).parts;
        ArrayRef<Value> y = b->definitionOf(pair.second).parts;
        // An index along an axis also depends on where the iname starts.
        return pair.first == pair.second && x.size() == 1 && x == y &&
               llvm::is_contained(others, std::pair(x[0], x[0]));
      };
      if (pairs.size() != others.size() || !llvm::all_of(pairs, isKept))
        return false;
    }
  return true;
}

/// Whether the iterations of `loops` use a temporary one after the other or
/// have copies of it, and nothing else has.
static bool takeTurns(Execution &side, VariableOp variable,
                      ArrayRef<Value> loops) {
  const Copies &copies = side.copiesOf(variable);
  auto pairs = copies.pair(loops, loops);
  return pairs.size() == copies.axes.size() + copies.inames.size() &&
         llvm::all_of(loops, [&](Value iname) {
           return llvm::is_contained(pairs, std::pair(iname, iname)) ||
                  (side.getNesting().isSequential(iname) &&
                   side.getNesting().isEnteredOnce(iname));
         });
}

/// Whether a temporary is scratch space for each iteration of some loops, in
/// both versions. Then only the order within such an iteration matters.
bool Comparison::keepsIterationsApart(AccessList list) {
  VariableOp variable = list[0]->variable, image = links.imageOf(variable);
  if (!variable.isTemporary() || variable.getBaseStorage() ||
      image.getBaseStorage() || image.getRank() != variable.getRank() ||
      now.accessesTo(image).size() != list.size() ||
      llvm::any_of(list, [&](const Access *access) {
        return reshaped.contains(access->instruction) ||
               !links.imageOf(*access);
      }))
    return false;
  SmallVector<Value> loops = old.privateLoops(variable), parts;
  for (Value iname : loops) {
    ArrayRef<Value> own = links.linkOf(*list[0]).definitionOf(iname).parts;
    if (own.empty() || llvm::any_of(list, [&](const Access *access) {
          return own !=
                 ArrayRef(links.linkOf(*access).definitionOf(iname).parts);
        }))
      return false;
    llvm::append_range(parts, own);
  }
  return !loops.empty() && takeTurns(old, variable, loops) &&
         takeTurns(now, image, parts) && keepsLoops(list, loops, parts);
}

/// The one write of a scalar, if each read sees it from its own iteration.
static const Access *findOwnWrite(Execution &side, AccessList list) {
  const Access *write = nullptr;
  for (const Access *access : list)
    if (access->variable != list[0]->variable || !access->indices.empty() ||
        (access->isWrite && std::exchange(write, access)))
      return nullptr;
  if (!write || !isa<StoreOp>(write->op))
    return nullptr;
  InstructionOp writer = write->instruction;
  OperandRange within = writer.getWithin();
  LoopNesting &nesting = side.getNesting();
  bool isPrivate = side.meantSpaceOf(write->variable) == AddressSpace::Private;
  auto separates = [&](Value iname) {
    return nesting.isSequential(iname) ? nesting.isEnteredOnce(iname)
                                       : isPrivate;
  };
  auto isServed = [&](const Access *read) {
    InstructionOp user = read->instruction;
    return read == write ||
           (side.getSets().getOrder().precedes(writer, user) &&
            llvm::all_of(within, [&](Value iname) {
              return user.isWithin(iname) ||
                     llvm::is_contained(read->getInames(), iname);
            }));
  };
  return VariableOp(write->variable).isTemporary() && !writer.getCondition() &&
                 llvm::all_of(within, separates) && llvm::all_of(list, isServed)
             ? write
             : nullptr;
}

bool Comparison::isPlainScalar(AccessList list) {
  VariableOp image = links.imageOf(VariableOp(list[0]->variable));
  const Access *write = findOwnWrite(old, list);
  const Access *other =
      write ? findOwnWrite(now, now.accessesTo(image)) : nullptr;
  if (!other || links.imageOf(write->instruction) != other->instruction)
    return false;
  const Link &own = links.linkOf(*write);
  SmallPtrSet<const Link *, 4> seen = {&own};
  auto followsWriter = [&](const Access *read) {
    if (!links.imageOf(read->instruction))
      return true;
    const Link &link = links.linkOf(*read);
    return !seen.insert(&link).second ||
           llvm::all_of(own.oldInames, [&](Value iname) {
             return own.definitionOf(iname).parts ==
                    link.definitionOf(iname).parts;
           });
  };
  return llvm::all_of(changes.inames,
                      [](auto &entry) { return entry.isGone; }) ||
         llvm::all_of(list, followsWriter);
}

/// Whether the author has said that the order of the two does not matter.
bool Comparison::isExempt(const Access &a, const Access &b) {
  InstructionOrder &order = sets.getOrder();
  auto leadsTo = [&](InstructionOp first, InstructionOp second) {
    return first == second || order.precedes(first, second);
  };
  auto parts = [&](const Crossing &way) {
    auto isOnWay = [&](InstructionOp op) {
      return leadsTo(op, way.store) || leadsTo(way.use, op) ||
             (leadsTo(way.store, op) && leadsTo(op, way.use));
    };
    auto crosses = [&](InstructionOp first, InstructionOp second) {
      return leadsTo(first, way.barrier) && leadsTo(way.barrier, second);
    };
    return isOnWay(a.instruction) && isOnWay(b.instruction) &&
           (crosses(a.instruction, b.instruction) ||
            crosses(b.instruction, a.instruction));
  };
  if (llvm::any_of(openCrossings, parts) &&
      old.spaceOf(a.variable) == AddressSpace::Global)
    return true;
  const Access *x = links.imageOf(a), *y = links.imageOf(b);
  bool isDeclared = declareNosync(a, b) || (x && y && declareNosync(*x, *y));
  if (!isDeclared && !old.getKernel().skipsCheck("races"))
    return false;
  auto isParallel = [&](const Access &access) {
    InstructionOp image = links.imageOf(access.instruction);
    return image && llvm::any_of(image.getWithin(), [&](Value iname) {
             return !now.getNesting().isSequential(iname);
           });
  };
  return (isDeclared && (isParallel(a) || isParallel(b))) ||
         !findConflicts(sets, a, b).isExact;
}

/// The conflicts in which `a` came before `b`, and now comes after it.
isl::Set Comparison::findReversed(const Access &a, const Access &b) {
  const Link &x = links.linkOf(a), &y = links.linkOf(b);
  Event first = links.eventOf(a), second = links.eventOf(b);
  SmallVector<Value> loops = old.orderingLoops(a, b);
  auto [common, isSame] =
      matchLoops(loops, now.orderingLoops(first, second), x, y);
  if ((isSame && old.precedes(a.instruction, b.instruction) ==
                     now.precedes(first.instruction, second.instruction)) ||
      old.commute(a, b) || isExempt(a, b))
    return sets.nothing();

  isl::Set pairs = old.conflicts(a, b).set &
                   sameIteration(sets, ArrayRef(loops).take_front(common)) &
                   old.before(a, 0, b, 1);
  if (isl::isEmpty(pairs) == Answer::Yes)
    return sets.nothing();
  pairs = pairs & links.relation(x, 0) & links.relation(y, 1) &
          now.before(second, 1, first, 0);
  if (a.isWrite && b.isWrite && isl::isEmpty(pairs) != Answer::Yes) {
    pairs = pairs - (pairs & old.equalValues(a, b));
    // Of parallel stores to elements that data chooses, either may win.
    if (isIndirect(sets, a) && isIndirect(sets, b) && !old.isUpdate(a) &&
        !old.isUpdate(b))
      for (Value iname : first.inames)
        if (!now.getNesting().isSequential(iname) &&
            second.instruction.isWithin(iname))
          pairs = pairs & sameIteration(sets, iname);
  }
  return isl::projectOut(isl::projectOut(pairs, sets.ids(x.newInames, 0)),
                         sets.ids(y.newInames, 1));
}

/// A reversed conflict is harmless if the flow stays. That cannot be shown for
/// an access that the new version lacks.
Verdict Comparison::checkOrder(AccessList list, bool &isSuspect) {
  if (keepsLoops(list))
    return std::nullopt;
  KernelAccesses &accesses = old.getAccesses();
  DenseSet<std::tuple<const Access *, const Link *, const Access *,
                      const Link *, unsigned>>
      harmless;
  Verdict verdict;
  auto isFault = [&](const Access &a, const Access &b) {
    bool hasImages = links.imageOf(a) && links.imageOf(b);
    if (isSuspect && hasImages)
      return false;
    auto classOf = [&](const Access &access) {
      return haveSameConstants(a, b) ? accesses.pattern(&access)
                                     : accesses.representative(&access);
    };
    unsigned direction = a.instruction == b.instruction
                             ? 2 + (Event(a).rank < Event(b).rank)
                             : old.precedes(a.instruction, b.instruction);
    std::tuple key(classOf(a), &links.linkOf(a), classOf(b), &links.linkOf(b),
                   2 * direction + haveSameConstants(a, b));
    if (harmless.contains(key) || old.commute(a, b))
      return false;
    isl::Set pairs = findReversed(a, b);
    if (isl::isEmpty(pairs) == Answer::Yes) {
      // What two stores may do depends on their values too.
      if (isRegular && !(a.isWrite && b.isWrite))
        harmless.insert(key);
      return false;
    }
    isSuspect = true;
    if (!hasImages)
      verdict = describeReversal(sets, {a, 0}, {b, 1}, pairs);
    return !hasImages;
  };
  for (const Access *access : list) {
    auto isFaultWith = [&](const Access &write) {
      return links.imageOf(write.instruction) &&
             (isFault(write, *access) ||
              (!access->isWrite && isFault(*access, write)));
    };
    if (links.imageOf(access->instruction) &&
        old.anyWrite(*access, isFaultWith))
      break;
  }
  return verdict;
}

Verdict Comparison::checkStorage(AccessList list) {
  VariableOp image = links.imageOf(VariableOp(list[0]->variable));
  auto isImage = [&](VariableOp variable) {
    return links.bind(variable) == image.getResult();
  };
  if (!image || now.accessesTo(image).empty() ||
      llvm::any_of(changes.rebuilt, isImage) || isPlainScalar(list))
    return std::nullopt;
  bool isBuffered = llvm::any_of(changes.stagings, [&](auto &staging) {
    return staging.buffered && isImage(staging.buffered);
  });
  bool isSuspect =
      (!isBuffered && !keepsCells(list)) ||
      llvm::any_of(changes.stagings,
                   [&](auto &staging) {
                     return !staging.isRecomputed && isImage(staging.temporary);
                   }) ||
      llvm::any_of(list, [&](const Access *access) {
        return reshaped.contains(access->instruction);
      });
  if ((isSuspect || !keepsLoops(list)) && keepsIterationsApart(list))
    return std::nullopt;
  if (Verdict verdict = checkOrder(list, isSuspect))
    return verdict;
  return isSuspect ? checkFlows(list) : std::nullopt;
}

/// A local iname of `user` whose work-items are no longer the same ones, or
/// null. Unless `needsOrder`, it is enough that its axis is still used.
static Value findMovedItems(Links &links, InstructionOp user, bool needsOrder) {
  InstructionOp image = links.imageOf(user);
  for (Value iname : image ? user.getWithin() : ValueRange()) {
    if (!asIname(iname).isLocal())
      continue;
    ValueRange places = needsOrder
                            ? ValueRange(links.linkOf(user, user.getWithin())
                                             .definitionOf(iname)
                                             .parts)
                            : image.getWithin();
    if (!Grid::Axis{asIname(iname).getTagAttr()}.inameAmong(places) ||
        (needsOrder && places.size() > 1))
      return iname;
  }
  return {};
}

/// An operation across a group has named its axes, so the shares must stay
/// there, and so must what takes the prefixes of a scan.
static Verdict checkShares(Execution &old, Links &links) {
  for (InstructionOp instruction : old.getKernel().getOps<InstructionOp>()) {
    CollectiveOpInterface collective = findGroupOperation(instruction);
    if (!collective)
      continue;
    for (const Access &own : old.getAccesses().of(instruction)) {
      if (own.isWrite && !collective.givesPrefixes())
        continue;
      for (const Access *other : old.accessesTo(own.variable))
        if (InstructionOp user = other->instruction;
            other->isWrite != own.isWrite &&
            findMovedItems(links, user, collective.dependsOnOrder()))
          return Violation{
              user.getLoc(),
              llvm::formatv("'{0}' would leave a local axis that '{1}' is {2}",
                            user.getName(), VariableOp(own.variable).getName(),
                            collective.givesPrefixes() ? "scanned along"
                                                       : "reduced over")};
    }
  }
  return std::nullopt;
}

Verdict Comparison::run() {
  for (InstructionOp instruction : old.getKernel().getOps<InstructionOp>()) {
    if (InstructionOp image = links.imageOf(instruction))
      if (Verdict verdict = checkStatements(instruction, image))
        return verdict;
    if (Verdict verdict = checkScans(instruction))
      return verdict;
  }
  if (Verdict verdict = checkShares(old, links))
    return verdict;
  for (auto &[storage, list] : old.getStorages())
    if (Verdict verdict = checkStorage(list))
      return verdict;
  return std::nullopt;
}

Verdict Comparison::checkMovedReads() {
  for (auto &[storage, list] : old.getStorages()) {
    bool ignoresKeptAccesses = true;
    if (Verdict verdict = checkOrder(list, ignoresKeptAccesses))
      return verdict;
  }
  return std::nullopt;
}

/// A sequential loop cannot carry a private value across a global barrier, so
/// the order along its way is open until that loop is a hardware axis.
static SmallVector<Crossing> findOpenCrossings(Execution &old, Links &links) {
  SmallVector<Crossing> crossings;
  InstructionOrder &order = old.getSets().getOrder();
  for (InstructionOp barrier : old.getKernel().getOps<InstructionOp>()) {
    if (!barrier.getBarrier() || !barrier.getBarrier().isGlobal() ||
        !links.imageOf(barrier))
      continue;
    const Link &link = links.linkOf(barrier, barrier.getWithin());
    auto isTagged = [&](Value iname) {
      return !asIname(iname).isHardware() &&
             llvm::any_of(link.definitionOf(iname).parts,
                          [](Value v) { return asIname(v).isHardware(); });
    };
    for (Value iname : llvm::filter_to_vector(link.oldInames, isTagged))
      for (auto &[storage, list] : old.getStorages()) {
        if (old.spaceOf(list[0]->variable) == AddressSpace::Global)
          continue;
        std::array<SmallVector<InstructionOp>, 2> ends;
        for (const Access *access : list)
          if (InstructionOp op = access->instruction;
              op.isWithin(iname) &&
              (access->isWrite ? order.precedes(op, barrier)
                               : order.precedes(barrier, op)))
            ends[access->isWrite].push_back(op);
        for (InstructionOp store : ends[true])
          for (InstructionOp use : ends[false])
            crossings.push_back({store, barrier, use});
      }
  }
  return crossings;
}

Verdict compareFlow(KernelOp before, KernelOp after, const Changes &changes) {
  Execution old(before), now(after);
  if (now.getSets().getOrder().hasCycle())
    return Violation{after.getLoc(), "the dependencies would form a cycle"};
  Comparison comparison(old, now, changes);
  Links &links = comparison.getLinks();
  FrozenSets frozenOld(old.getSets()), frozenNow(now.getSets());
  if (Verdict verdict = comparison.run()) {
    comparison.openCrossings = findOpenCrossings(old, links);
    if (comparison.openCrossings.empty() || (verdict = comparison.run()))
      return verdict;
  }

  for (size_t index : llvm::seq(changes.stagings.size())) {
    Changes::Staging staging = changes.stagings[index];
    staging.temporary = asVariable(links.bind(staging.temporary));
    for (InstructionOp *stage : {&staging.fill, &staging.drain})
      if (*stage)
        *stage = asInstruction(links.bind(*stage));
    for (Value &iname : staging.outer)
      iname = links.bind(iname);
    if (Verdict verdict = checkStaging(now, staging, index))
      return verdict;
  }
  if (!changes.movesReads)
    return std::nullopt;
  Execution first(after), second(before);
  return Comparison(first, second, {}).checkMovedReads();
}

} // namespace mlir::loopy
