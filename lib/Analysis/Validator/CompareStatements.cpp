// Shows that statements keep their points, and reductions their order.

#include "Comparison.h"

namespace mlir::loopy {

using isl::Answer;

/// Whether two statements have the same domains, but for the handles.
static bool haveSameDomains(KernelSets &old, KernelSets &now,
                            const Link &link) {
  auto haveSameName = [](Value a, Value b) { return nameOf(a) == nameOf(b); };
  return llvm::equal(link.oldInames, link.newInames, haveSameName) &&
         llvm::equal(old.domainsOf(link.oldInames),
                     now.domainsOf(link.newInames),
                     [&](DomainOp a, DomainOp b) {
                       return a.getSet() == b.getSet() &&
                              llvm::equal(a->getOperands(), b->getOperands(),
                                          haveSameName);
                     });
}

Verdict Comparison::findOtherPoints(InstructionOp instruction,
                                    ValueRange inames, bool *gainsPoints) {
  const Link &link = links.linkOf(instruction, inames);
  KernelSets &others = now.getSets();
  // Replacing inames by a one-to-one image rewrites domains, but moves no
  // point. Replacing several ties each one's range to what nested in another.
  bool isImage =
      !changes.inames.empty() &&
      (changes.inames.size() == 1 || link.isReplaced) &&
      llvm::all_of(changes.inames, [](auto &entry) { return entry.isGone; });
  if (changes.changesPoints || isImage || keptPoints.lookup(&link) ||
      (keptPoints[&link] = haveSameDomains(sets, others, link)))
    return std::nullopt;
  isl::Set known = sets.assumptions() & others.assumptions();
  isl::Set was = links.withoutDropped(sets.instances(inames) & known, link, 0);
  isl::Set is = links.toOld(others.instances(link.newInames) & known, link, 0);
  isl::Set lost = was - is, gained = is - was;
  Answer isNoneLost = isl::isEmpty(lost), isNoneGained = isl::isEmpty(gained);
  if ((keptPoints[&link] =
           isNoneLost == Answer::Yes && isNoneGained == Answer::Yes))
    return std::nullopt;
  if (isNoneLost != Answer::No && isNoneGained != Answer::No)
    return Violation{instruction.getLoc(),
                     "the domain of " + quotedNames(inames) + " is too complex",
                     /*isCertain=*/false};
  if (gainsPoints)
    *gainsPoints = isNoneGained == Answer::No;
  Witness witness(sets, isNoneLost == Answer::No ? lost : gained);
  std::string iteration = witness.iteration(inames);
  return Violation{
      instruction.getLoc(),
      llvm::formatv("'{0}' would {1} run{2}{3}{4}", instruction.getName(),
                    isNoneLost == Answer::No ? "no longer" : "also",
                    iteration.empty() ? "" : " at ", iteration,
                    witness.arguments())};
}

/// The loops of a reduction, in the order in which its terms count.
static SmallVector<Value> termOrder(Execution &side, ReduceOp reduce) {
  bool isParallel = llvm::any_of(
      reduce.getInames(), [](Value v) { return asIname(v).isHardware(); });
  return isParallel ? SmallVector<Value>(reduce.getInames())
                    : side.getNesting().sort(reduce.getInames());
}

Verdict Comparison::checkReduction(ReduceOp before, ReduceOp after) {
  auto instruction = before->getParentOfType<InstructionOp>();
  SmallVector<Value> outer = enclosingInames(before), inames = outer;
  llvm::append_range(inames, before.getInames());
  const Link &link = links.linkOf(instruction, inames);
  if (!reshaped.contains(instruction))
    if (Verdict verdict = findOtherPoints(instruction, inames))
      return verdict;
  if (!CollectiveOpInterface(before).dependsOnOrder())
    return std::nullopt;
  SmallVector<Value> was = termOrder(old, before), is = termOrder(now, after);
  if (matchLoops(was, is, link, link).second)
    return std::nullopt;
  isl::Set reversed = sameIteration(sets, outer) & earlierIteration(sets, was) &
                      earlierIteration(sets, is, 1, 0);
  reversed = links.toOld(links.toOld(reversed, link, 0), link, 1);
  Answer isKept = isl::isEmpty(reversed);
  if (isKept == Answer::Yes)
    return std::nullopt;
  std::string text = llvm::formatv("this '{0}' over {1} depends on its order",
                                   stringifyReductionKind(before.getKind()),
                                   quotedNames(before.getInames()));
  if (isKept == Answer::No) {
    Witness witness(sets, reversed);
    text += ", and would take " + witness.iteration(was, 1) + " before " +
            witness.iteration(was, 0) + witness.arguments();
  }
  return Violation{before.getLoc(), text, isKept == Answer::No};
}

Verdict Comparison::checkStatements(InstructionOp instruction,
                                    InstructionOp image) {
  if (instruction.getBody()->empty() || instruction.getBarrier())
    return std::nullopt;
  const Link &link = links.linkOf(instruction, instruction.getWithin());
  bool gainsPoints = false;
  Verdict points =
      findOtherPoints(instruction, instruction.getWithin(), &gainsPoints);
  // At a new point an access may leave its array, even if its value is unused.
  if (gainsPoints &&
      llvm::any_of(old.getAccesses().of(instruction), [](const Access &access) {
        return !access.indices.empty();
      }))
    return points;
  // Flows do not tell one condition on data from another.
  if (points && now.getSets().dataParameters(image.getWithin()).size() >
                    sets.dataParameters(instruction.getWithin()).size())
    return points;
  // The flow tells whether anything depends on other such points.
  if (points)
    otherPoints.try_emplace(instruction, *points);
  if (points || !link.isOneToOne)
    reshaped.insert(instruction);

  if (changes.regroupsReductions)
    return std::nullopt;
  std::array<SmallVector<ReduceOp>, 2> reductions;
  for (auto [side, op] : llvm::enumerate(std::array{instruction, image}))
    if (side == 0 || !reductions[0].empty())
      op->walk([&, side = side](ReduceOp reduce) {
        reductions[side].push_back(reduce);
      });
  for (ReduceOp before : reductions[0]) {
    auto *after = llvm::find_if(reductions[1], [&](ReduceOp other) {
      return other.getLoc() == before.getLoc() &&
             other.getKind() == before.getKind();
    });
    if (after == reductions[1].end())
      continue;
    if (Verdict verdict = checkReduction(before, *after))
      return verdict;
    reductions[1].erase(after);
  }
  return std::nullopt;
}

} // namespace mlir::loopy
