// Checks that a staged temporary stands for the accesses that it replaces.
//
// A prefetch moves a read from its use to the fill, and a buffer also moves a
// write to the drain. Each other access must see those as it saw the use.
//
// The stage is copy 0, the other access copy 1, and the use copy 2.

#include "Links.h"
#include "Violations.h"

namespace mlir::loopy {

using isl::Answer;
using isl::own;
using Verdict = std::optional<Violation>;

static constexpr unsigned user = Flow::reader;

static isl::Set parametersOf(isl::Set set) {
  return own(isl_set_params(set.release()));
}

namespace {

class StagingCheck {
public:
  StagingCheck(Execution &execution, const Changes::Staging &staging)
      : execution(execution), sets(execution.getSets()), staging(staging),
        fill(staging.fill), drain(staging.drain) {}

  Verdict run(size_t index);

private:
  const Access *findOwn(InstructionOp stage) const;
  bool isPlainlyServed(const Access &read);
  Verdict checkServed(const Access &read);
  Verdict checkRecomputed(const Access &read, isl::Set &served);
  isl::Set findServed(InstructionOp stage, const Access &use);
  /// `a` before `b` by their loops and dependencies alone.
  isl::Set surelyBefore(const Event &a, unsigned copyOfA, const Event &b,
                        unsigned copyOfB);
  bool isExempt(const Access &moved, const Access &use, const Access &other);
  Verdict checkMove(InstructionOp stage, const Access &use,
                    function_ref<isl::Set()> findPairs);
  Verdict checkWriteBack(const Access &store);

  Execution &execution;
  KernelSets &sets;
  const Changes::Staging &staging;
  InstructionOp fill, drain;
};

} // namespace

/// The access of the fill or the drain to the temporary.
const Access *StagingCheck::findOwn(InstructionOp stage) const {
  for (const Access &access : execution.getAccesses().of(stage))
    if (access.variable == staging.temporary &&
        access.isWrite == (stage == fill))
      return &access;
  return nullptr;
}

isl::Set StagingCheck::surelyBefore(const Event &a, unsigned copyOfA,
                                    const Event &b, unsigned copyOfB) {
  if (a.instruction == b.instruction ||
      sets.getOrder().precedes(a.instruction, b.instruction))
    return execution.before(a, copyOfA, b, copyOfB);
  return earlierIteration(sets, execution.orderingLoops(a, b), copyOfA,
                          copyOfB);
}

/// Whether each iteration of the outer inames plainly has the temporary to
/// itself, and all of it.
bool StagingCheck::isPlainlyServed(const Access &read) {
  const Copies &copies = execution.copiesOf(staging.temporary);
  return !execution.anyWrite(read, [&](const Access &write) {
    if (write.instruction != fill && !isStaged(write))
      return true;
    auto apart =
        execution.getNesting().sharedLoops(write.instruction, write.getInames(),
                                           read.instruction, read.getInames());
    if (write.instruction == fill && apart.size() > staging.outer.size())
      return true;
    for (auto [a, b] : copies.pair(write.getInames(), read.getInames())) {
      if (a != b || !llvm::is_contained(staging.outer, a))
        return true;
      apart.push_back(a);
    }
    return (write.instruction == fill && apart.size() > staging.outer.size()) ||
           !llvm::all_of(staging.outer, [&](Value iname) {
             return llvm::is_contained(apart, iname);
           });
  });
}

/// The flow into `read` must be what a temporary for each outer iteration
/// gives.
Verdict StagingCheck::checkServed(const Access &read) {
  if (isPlainlyServed(read))
    return std::nullopt;
  FlowOptions real, meant;
  real.isSure = meant.isSure = [&](const Access &write) {
    return write.instruction == fill;
  };
  Copies iterations = {{}, llvm::to_vector<2>(staging.outer)};
  meant.sameCopy = [&](const Access &write, unsigned copy) {
    return execution.sameCopy(iterations, write.getInames(), copy,
                              read.getInames(), user);
  };
  meant.isHidden = [&](const Access &write) {
    return write.instruction != fill && !isStaged(write);
  };
  Flow is = execution.flowInto(read, real);
  Flow should = execution.flowInto(read, meant);
  for (const auto &[write, pairs] : is.sources)
    if (isl::Set extra = pairs - should.from(write);
        isl::isEmpty(extra) != Answer::Yes)
      return describeViolation(
          sets, "{0} {3} read the {2} that {1} writes for another use",
          {read, user}, {*write, 0}, extra);
  for (const auto &[write, pairs] : should.sources)
    if (isl::Set lost = pairs - is.from(write);
        isl::isEmpty(lost) != Answer::Yes)
      return describeViolation(sets,
                               "{0} {3} not get the {2} that {1} writes for it",
                               {read, user}, {*write, 0}, lost);
  // A loop that both are in may reach the use first.
  const Access &store = *findOwn(fill);
  isl::Set early = findServed(fill, read) &
                   execution.before(read, user, store, 0) &
                   parametersOf(is.initial);
  if (isl::isEmpty(early) == Answer::Yes)
    return std::nullopt;
  return describeReversal(sets, {store, 0}, {read, user},
                          footprint(sets, store).set & early);
}

Verdict StagingCheck::checkRecomputed(const Access &read, isl::Set &served) {
  const Access *store = findOwn(fill);
  Flow flow = execution.flowInto(read);
  for (const auto &[write, pairs] : flow.sources)
    if (write != store)
      return describeViolation(sets,
                               "{0} {3} no longer read the {2} that {1} writes",
                               {read, user}, {*write, 0}, pairs);
  served = flow.from(store);
  if (isl::Set lacking =
          flow.initial - (flow.initial & execution.unwritten(read));
      isl::isEmpty(lacking) != Answer::Yes)
    return describeViolation(sets,
                             "{0} may read {2} where {1} has not written it",
                             {read, user}, {*store, 0}, lacking);
  isl::Set same = sameIteration(sets, staging.outer, 0, user);
  if (isl::Set other = served - (served & same);
      isl::isEmpty(other) != Answer::Yes)
    return describeViolation(sets,
                             "{0} {3} no longer read the {2} that {1} computes",
                             {read, user}, {*store, 0}, other);
  served = parametersOf(served);
  return std::nullopt;
}

/// The pairs of an instance of `stage` and one of `use` that it serves.
isl::Set StagingCheck::findServed(InstructionOp stage, const Access &use) {
  const Access *own = findOwn(stage);
  SmallVector<Value> inames = use.getInames();
  auto shared = llvm::filter_to_vector(
      staging.outer, [&](Value v) { return llvm::is_contained(inames, v); });
  isl::Set pairs =
      own ? parametersOf(findConflicts(sets, *own, use).set) : sets.universe();
  return sets.rename(pairs & sameIteration(sets, shared), inames, user, 1);
}

bool StagingCheck::isExempt(const Access &moved, const Access &use,
                            const Access &other) {
  Access stated = use;
  stated.variable = moved.variable;
  return execution.commute(moved, other) ||
         ((declareNosync(stated, other) ||
           execution.getKernel().skipsCheck("races")) &&
          !findConflicts(sets, moved, other).isExact);
}

Verdict StagingCheck::checkMove(InstructionOp stage, const Access &use,
                                function_ref<isl::Set()> findPairs) {
  isl::Set served;
  for (const Access &moved : execution.getAccesses().of(stage)) {
    if (&moved == findOwn(stage) ||
        (moved.isWrite && (stage == fill || !use.isWrite)) ||
        (!moved.isWrite && stage == drain && execution.isUpdate(moved)))
      continue;
    const Copies &copies = execution.copiesOf(moved.variable);
    for (const Access *other : execution.accessesTo(moved.variable)) {
      bool isOwnStage =
          drain && (other->instruction == fill || other->instruction == drain);
      if ((!moved.isWrite && !other->isWrite) || isOwnStage ||
          areTriviallyDisjoint(moved, *other) || isExempt(moved, use, *other))
        continue;
      if (!served)
        served = findPairs();
      SmallVector<Value> loops = other->getInames();
      isl::Set pairs = execution.overlaps(moved, *other).set & served;
      if (isl::isEmpty(pairs) == Answer::Yes)
        continue;
      isl::Set nearStage =
          execution.sameCopy(copies, moved.getInames(), 0, loops, 1);
      isl::Set nearUse =
          execution.sameCopy(copies, use.getInames(), user, loops, 1);
      bool isFill = stage == fill;
      pairs = pairs & (isFill ? surelyBefore(*other, 1, use, user)
                              : surelyBefore(use, user, *other, 1));
      isl::Set kept = nearStage & (isFill ? surelyBefore(*other, 1, moved, 0)
                                          : surelyBefore(moved, 0, *other, 1));
      isl::Set seen = pairs & nearUse;
      if (isl::Set lost = seen - (seen & kept);
          isl::isEmpty(lost) != Answer::Yes)
        return describeViolation(
            sets,
            isFill ? "{0} {3} use the {2} from before {1} writes it"
                   : "what {0} writes to {2} {3} arrive after {1} {5} it",
            {use, user}, {*other, 1}, lost, &moved);
      if (isl::Set mixed = (pairs & nearStage) - seen;
          isl::isEmpty(mixed) != Answer::Yes)
        return describeViolation(
            sets, "{0} {3} share the {2} of {1}, which has a copy of its own",
            {use, user}, {*other, 1}, mixed, &moved);
    }
  }
  return std::nullopt;
}

/// No other write may fall between filling an element and writing it back, nor
/// may the same element's turn in another iteration.
Verdict StagingCheck::checkWriteBack(const Access &store) {
  auto start = [&](ValueRange inames) { return Event(fill, inames, 0); };
  for (const Access *other : execution.accessesTo(store.variable)) {
    if (!other->isWrite || areTriviallyDisjoint(store, *other) ||
        isExempt(store, store, *other))
      continue;
    isl::Set pairs = execution.conflicts(store, *other).set;
    isl::Set outside = surelyBefore(*other, 1, start(staging.outer), 0);
    if (other == &store)
      outside = outside | sameIteration(sets, staging.outer) |
                surelyBefore(store, 0, start(staging.outer), 1);
    else
      outside = outside | surelyBefore(store, 0, *other, 1);
    if (isl::Set inside = pairs - (pairs & outside);
        isl::isEmpty(inside) != Answer::Yes)
      return describeViolation(sets,
                               "{0} {3} write {2} while it is buffered for {1}",
                               {*other, 1}, {store, 0}, inside);
  }
  return std::nullopt;
}

Verdict StagingCheck::run(size_t index) {
  for (const Access *use : execution.accessesTo(staging.temporary)) {
    auto mark = use->op->getAttrOfType<IntegerAttr>(stagedMark);
    if (mark ? mark.getValue() != index : use->instruction != drain)
      continue;
    isl::Set served;
    Verdict verdict;
    if (staging.isRecomputed)
      verdict = checkRecomputed(*use, served);
    else if (!use->isWrite)
      verdict = checkServed(*use);
    if (!verdict && use->instruction != drain)
      verdict = checkMove(fill, *use, [&] {
        return staging.isRecomputed ? served : findServed(fill, *use);
      });
    if (!verdict && drain && use->instruction != drain)
      verdict = checkMove(drain, *use, [&] { return findServed(drain, *use); });
    if (verdict)
      return verdict;
  }
  return drain ? checkWriteBack(execution.getAccesses().of(drain).back())
               : std::nullopt;
}

Verdict checkStaging(Execution &execution, const Changes::Staging &staging,
                     size_t index) {
  return StagingCheck(execution, staging).run(index);
}

} // namespace mlir::loopy
