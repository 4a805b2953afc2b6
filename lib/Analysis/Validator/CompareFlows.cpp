// Shows that each read sees the writes that it saw.

#include "Comparison.h"
#include "LoopyDialect/Analysis/Collectives.h"

namespace mlir::loopy {

using isl::Answer;
using isl::own;

Verdict Comparison::explain(const Access &subject, const Access &write,
                            const isl::Set &pairs, bool isLost) {
  if (auto found = otherPoints.find(write.instruction);
      found != otherPoints.end())
    return found->second;
  if (InstructionOp repeated = write.instruction;
      repeated == subject.instruction && reshaped.contains(repeated))
    return Violation{
        repeated.getLoc(),
        llvm::formatv("what '{0}' leaves in '{1}' depends on how often it runs",
                      repeated.getName(), VariableOp(write.variable).getName()),
        true,
        {}};
  if (subject.isWrite)
    return describeViolation(sets,
                             isLost ? "what {0} writes to {2} {3} be lost"
                                    : "{2} {3} keep what {0} writes",
                             {write, 0}, {write, 0}, pairs);

  isl::Set example =
      sets.rename(footprint(sets, subject).set, subject.getInames(), reader) &
      pairs;
  if (isl::Set own =
          example & evaluatedInstances(sets, write.op).set &
          (isLost ? links.toOld(
                        links.toOld(now.before(links.eventOf(subject), reader,
                                               links.eventOf(write), 0),
                                    links.linkOf(subject), reader),
                        links.linkOf(write), 0)
                  : old.before(subject, reader, write, 0));
      isl::isEmpty(own) == Answer::No)
    return isLost ? describeReversal(sets, {write, 0}, {subject, reader}, own)
                  : describeReversal(sets, {subject, reader}, {write, 0}, own);
  return describeViolation(
      sets,
      isLost ? "{0} {3} no longer read the {2} that {1} writes"
             : "{0} {3} read the {2} that {1} writes, and did not before",
      {subject, reader}, {write, 0}, example);
}

/// Where a read may see either of two writes, the later one must stay so.
Verdict Comparison::checkSourceOrder(const Flow &flow) {
  for (const auto &[a, first] : flow.sources)
    for (const auto &[b, second] : flow.sources) {
      if (areTriviallyDisjoint(*a, *b) ||
          (!old.isUpdate(*b) && footprint(sets, *b).isExact))
        continue;
      isl::Set reversed = findReversed(*a, *b);
      if (isl::isEmpty(reversed) == Answer::Yes)
        continue;
      isl::Set both = first & sets.rename(second, b->getInames(), 1) &
                      own(isl_set_params(reversed.release()));
      if (isl::isEmpty(both) != Answer::Yes)
        return describeReversal(sets, {*a, 0}, {*b, 1}, both);
    }
  return std::nullopt;
}

/// Whether, of the runs that an edit adds to `instruction` or takes from it,
/// none but the last leaves a trace.
bool Comparison::leavesOnlyLastRun(InstructionOp instruction) {
  const Link &link = links.linkOf(instruction, instruction.getWithin());
  auto isInChangedLoop = [&](InstructionOp user) {
    InstructionOp image = links.imageOf(user);
    return llvm::any_of(link.oldInames,
                        [&](Value iname) {
                          return link.definitionOf(iname).isDropped &&
                                 user.isWithin(iname);
                        }) ||
           llvm::any_of(link.addedInames, [&](Value iname) {
             return image && image.isWithin(iname);
           });
  };
  SetVector<InstructionOp> reached;
  reached.insert(instruction);
  for (size_t next = 0; next < reached.size(); ++next)
    for (const Access &write : old.getAccesses().of(reached[next])) {
      if (!write.isWrite)
        continue;
      if (!footprint(sets, write).isExact || !reshaped.contains(reached[next]))
        return false;
      for (const Access *read : old.accessesTo(write.variable))
        if (!read->isWrite && isInChangedLoop(read->instruction))
          reached.insert(read->instruction);
    }
  return true;
}

/// An update hides nothing, so all runs of a repeated or hoisted `read`
/// together may see the same ones while a single run sees only some. Gives the
/// pairs that such a run lacks. `is` has the new inames of the read.
isl::Set Comparison::findUnevenSources(const Access &read, const isl::Set &was,
                                       const isl::Set &is) {
  const Link &link = links.linkOf(read);
  isl::Set runs = links.relation(link, reader) &
                  sets.rename(evaluatedInstances(sets, read.op).set,
                              link.oldInames, reader);
  SmallVector<Value> unrelated = links.imageOf(read)->getInames();
  llvm::erase_if(unrelated, [&](Value iname) {
    return llvm::is_contained(link.newInames, iname);
  });
  isl::Set before = own(isl_set_params(was.copy())) & runs;
  isl::Set after = isl::projectOut(own(isl_set_params(is.copy())),
                                   sets.ids(unrelated, reader)) &
                   runs;
  return (before - after) | (after - before);
}

/// The instances of `instruction` whose results something may read. Null for
/// all.
isl::Set Comparison::findNeeded(InstructionOp instruction) {
  isl::Set needed = sets.nothing();
  for (const Access &access : old.getAccesses().of(instruction)) {
    if (instruction.getCondition() || isa<InstructionOp>(access.op) ||
        isIndirect(sets, access) || instruction->hasAttr(dependentMark) ||
        (access.isWrite && !VariableOp(access.variable).isTemporary()))
      return {};
    if (!access.isWrite)
      continue;
    for (const Access *read : old.accessesTo(access.variable))
      if (!read->isWrite)
        needed = needed | isl::projectOut(
                              own(isl_set_params(
                                  old.flowInto(*read).from(&access).release())),
                              sets.ids(read->getInames(), reader));
  }
  return sets.rename(needed, instruction.getWithin(), reader);
}

/// `subject` is a read, or a write for what the kernel leaves.
Verdict Comparison::checkFlow(const Access &subject, AccessList writes,
                              const isl::Set &needed) {
  bool isFinal = subject.isWrite;
  DenseMap<const Access *, const Access *> origins;
  for (const Access *write : writes)
    origins[links.imageOf(*write)] = write;
  FlowOptions before, after;
  before.isPlain = [&](const Access &write) {
    return reshaped.contains(write.instruction);
  };
  before.isHidden = [&](const Access &write) {
    return !isFinal && (isExempt(write, subject) ||
                        (keepsOldValue(subject) && keepsOldValue(write)));
  };
  for (auto option : {&FlowOptions::isPlain, &FlowOptions::isHidden})
    after.*option = [&, option](const Access &write) {
      const Access *origin = origins.lookup(&write);
      return origin && (before.*option)(*origin);
    };
  auto find = isFinal ? &Execution::finalFlow : &Execution::flowInto;
  const Access &image = *links.imageOf(subject);
  Flow was = (old.*find)(subject, before), is = (now.*find)(image, after);

  // Both go to the old inames. An instance of a read tells its element.
  const Link &link = links.linkOf(subject);
  isl::Set compared = sets.assumptions() & now.getSets().assumptions();
  if (!isFinal) {
    isl::Set lacking = isl::isEmpty(was.initial) == Answer::Yes
                           ? sets.nothing()
                           : old.unwritten(subject);
    // The kernel has no result yet, and the edit may give it one.
    if (old.reachesOutput(subject, lacking))
      return std::nullopt;
    compared = links.toOld(compared, link, reader) &
               (sets.rename(evaluatedInstances(sets, subject.op).set,
                            link.oldInames, reader) -
                lacking);
    if (needed)
      compared = compared & needed;
  }
  auto normalize = [&](isl::Set set, bool isNew) {
    sets.getContext().renewBudget();
    if (isFinal)
      return set & compared;
    set = own(isl_set_params(set.release()));
    if (isNew)
      set = isl::projectOut(links.toOld(set, link, reader),
                            sets.ids(image.getInames(), reader));
    return links.withoutDropped(set & compared, link, reader);
  };

  bool needsEachRun = !isFinal && !link.isOneToOne && !old.isUpdate(subject) &&
                      !leavesOnlyLastRun(subject.instruction);
  std::optional<std::pair<const Access *, isl::Set>> gained;
  for (const Access *write : writes) {
    const Link &own = links.linkOf(*write);
    isl::Set x = was.from(write), y = is.from(links.imageOf(*write));
    if (isl_set_plain_is_empty(x.get()) == isl_bool_true &&
        isl_set_plain_is_empty(y.get()) == isl_bool_true)
      continue;
    y = links.toOld(y, own, 0);
    if (needsEachRun && old.isUpdate(*write) &&
        isl::isEmpty(
            findUnevenSources(subject, links.withoutDropped(x, own, 0), y) &
            compared) != Answer::Yes)
      return Violation{
          subject.op->getLoc(),
          llvm::formatv("what '{0}' does with '{1}' depends on how many "
                        "updates of '{2}' come before it",
                        InstructionOp(subject.instruction).getName(),
                        VariableOp(subject.variable).getName(),
                        InstructionOp(write->instruction).getName())};
    x = links.withoutDropped(normalize(x, false), own, 0);
    y = normalize(y, true);
    if (isl::isEqual(x, y) == Answer::Yes)
      continue;
    // Instances that store the same value are one source.
    SmallVector<Value> idle = write->getInames();
    if (footprint(sets, *write).isExact) {
      // Unless the read tells its element, they must also store it to the same.
      bool isKnown = isFinal || footprint(sets, subject).isExact;
      llvm::erase_if(idle, [&, used = old.valueInames(*write)](Value iname) {
        return llvm::is_contained(used, iname) ||
               (!isKnown && isSubscriptedBy(*write, iname));
      });
    } else {
      idle.clear();
    }
    isl::Set lost = x - isl::projectOut(y, sets.ids(idle));
    if (isl::isEmpty(lost) != Answer::Yes)
      return explain(subject, *write, lost, true);
    isl::Set extra = y - isl::projectOut(x, sets.ids(idle));
    if (!gained && isl::isEmpty(extra) != Answer::Yes)
      gained.emplace(write, extra);
  }
  if (gained)
    return explain(subject, *gained->first, gained->second, false);
  for (const auto &[write, pairs] : is.sources)
    if (!origins.contains(write) &&
        isl::isEmpty(normalize(pairs, true)) != Answer::Yes)
      return describeViolation(
          now.getSets(), "{0} {3} read the {2} that {1} writes for another use",
          {image, reader}, {*write, 0}, pairs);

  isl::Set x = normalize(was.initial, false), y = normalize(is.initial, true);
  if (isl::Set differing = (x - y) | (y - x);
      isl::isEmpty(differing) != Answer::Yes) {
    for (const Access *write : writes)
      if (otherPoints.contains(write->instruction))
        return otherPoints.at(write->instruction);
    return describeViolation(
        sets, "whether {1} has written {2} before it is used {3} change",
        {subject, reader}, {*writes[0], 0}, differing);
  }
  if (needed)
    for (Flow::Source &source : was.sources)
      source.pairs = source.pairs & needed;
  return checkSourceOrder(was);
}

/// Updates that keep the old value may change places. But those that drew from
/// one cell, with no plain store between them, must still do so.
Verdict Comparison::checkContenders(const Access &read, AccessList list) {
  auto storeOf = [&](const Access &load) -> const Access & {
    return **llvm::find_if(list, [&](const Access *access) {
      return access->instruction == load.instruction && access->isAtomic &&
             access->isWrite;
    });
  };
  // The pairs of `write` as copy 0 and `subject` as the reader, in old inames.
  auto findPairs = [&](const Access &write, const Access &subject, bool isNew) {
    isl::Set pairs =
        isNew ? now.flowInto(*links.imageOf(subject)).from(links.imageOf(write))
              : old.flowInto(subject).from(&write);
    pairs = own(isl_set_params(pairs.release()));
    return isNew ? links.toOld(links.toOld(pairs, links.linkOf(write), 0),
                               links.linkOf(subject), reader)
                 : pairs;
  };
  for (const Access *other : list) {
    if (other->isWrite || !keepsOldValue(*other) || !links.imageOf(*other))
      continue;
    const Access &write = storeOf(*other), &mine = storeOf(read);
    for (bool isNew : {false, true}) {
      isl::Set mirrored = findPairs(mine, *other, !isNew);
      mirrored = sets.rename(mirrored, read.getInames(), 1);
      mirrored = sets.rename(mirrored, other->getInames(), 0, reader);
      mirrored = sets.rename(mirrored, read.getInames(), reader, 1);
      isl::Set differing = findPairs(write, read, isNew) -
                           (findPairs(write, read, !isNew) | mirrored);
      differing = differing & now.getSets().assumptions();
      if (isl::isEmpty(differing) != Answer::Yes)
        return describeViolation(
            sets,
            isNew
                ? "{0} {3} draw from the {2} that {1} does, and did not before"
                : "{0} {3} no longer draw from the {2} that {1} does",
            {read, reader}, {write, 0},
            sets.rename(footprint(sets, read).set, read.getInames(), reader) &
                differing);
    }
  }
  return std::nullopt;
}

Verdict Comparison::checkFlows(AccessList list) {
  auto writes = llvm::filter_to_vector(
      list, [](const Access *access) { return access->isWrite; });
  for (const Access *write : writes)
    if (!links.imageOf(*write))
      return describeViolation(sets, "", {*write, 0}, {*write, 0}, {});
  for (const Access *read : list) {
    if (read->isWrite || !links.imageOf(*read) ||
        (old.isUpdate(*read) && !reshaped.contains(read->instruction) &&
         !keepsOldValue(*read)))
      continue;
    if (keepsOldValue(*read))
      if (Verdict verdict = checkContenders(*read, list))
        return verdict;
    Verdict verdict = checkFlow(*read, writes);
    // A bounding box, for one, holds elements that nothing uses.
    if (isl::Set needed = verdict ? findNeeded(read->instruction) : isl::Set())
      verdict = checkFlow(*read, writes, needed);
    if (verdict)
      return verdict;
  }
  if (VariableOp(list[0]->variable).isTemporary())
    return std::nullopt;
  return checkFlow(*writes[0], writes);
}

} // namespace mlir::loopy
