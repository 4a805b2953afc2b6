// Finds the writes whose values a read sees.
//
//   for i: t = a[i]      candidates  { t[i] -> read[r] : i <= r }
//          y[i] = t      hidden      { t[i] -> read[r] : i < k <= r }
//                        flow        { t[i] -> read[r] : i = r }
//
// A write is copy 0, one that may hide it copy 1, and the read copy 2.

#include "Branches.h"
#include "LoopyDialect/Dialect/Editing.h"

namespace mlir::loopy {

using isl::Answer;
using isl::own;

static constexpr unsigned reader = Flow::reader;
/// How many instructions a value is followed through on its way to an output.
static constexpr unsigned maxHops = 6;

static isl::Set parametersOf(const isl::Set &set) {
  return own(isl_set_params(set.copy()));
}

static bool areWithin(ValueRange inames, ValueRange all) {
  return llvm::all_of(inames,
                      [&](Value v) { return llvm::is_contained(all, v); });
}

/// The flow into one read, or out of the kernel.
class FlowFinder {
public:
  /// For the end of the kernel, `subject` is a write that shows the axes.
  FlowFinder(Execution &execution, const Access &subject,
             const FlowOptions &options)
      : execution(execution), sets(execution.getSets()), subject(subject),
        options(options), isFinal(subject.isWrite),
        inames(isFinal ? SmallVector<Value>() : subject.getInames()) {}

  Flow run();
  /// Whether `write` alone provides for every instance of the read.
  bool isCoveredBy(const Access &write);
  bool isPlainlyCoveredBy(const Access &write);
  /// The same for the branches of an `if` together.
  bool isCoveredByBranches();
  isl::Set findInitial();

private:
  struct Candidate {
    const Access *write;
    /// The pairs in which it may, and is sure to, write before the read.
    isl::Set may, must;
  };

  void findReads();
  void findCandidates();
  Candidate describe(const Access &write);
  isl::Set narrowToSure(const Access &write, const isl::Set &may);
  bool hasOwnElement(const Access &write);
  isl::Set withoutWriter(const Access &write, const isl::Set &pairs,
                         unsigned copy = 0);
  bool confineToIteration();
  isl::Set removeHidden(const Candidate &candidate);

  Execution &execution;
  KernelSets &sets;
  const Access &subject;
  const FlowOptions &options;
  bool isFinal;
  SmallVector<Value> inames;
  /// The temporaries that bound the read's loops stay parameters here.
  isl::Set reads;
  SmallVector<Candidate, 4> candidates;
  SmallVector<const Access *> branches;
};

/// `elements` without those outside the extents of `variable`.
static isl::Set clip(KernelSets &sets, isl::Set elements, VariableOp variable) {
  SmallVector<isl::Id> axes;
  isl::Set box = sets.universe();
  for (auto [axis, extent] :
       llvm::enumerate(variable.getShape().getResults())) {
    axes.push_back(sets.id(variable, 100 + axis));
    isl::PwAff index = sets.of(variable, 100 + axis);
    box = box & isl::le(sets.constant(0), index);
    if (isl::PwAff end = sets.affine(extent, variable.getParameters());
        end && (axis || !variable.getUnsized()))
      box = box & isl::lt(index, end);
  }
  return elements & isl::toDimensions(box, axes);
}

void FlowFinder::findReads() {
  Estimate elements = footprint(sets, subject);
  if (isFinal)
    reads = own(isl_set_universe(isl_set_get_space(elements.set.get())));
  else if (sets.dataParameters(inames).empty())
    reads = elements.set;
  else
    reads = elements.set & sets.instances(inames);
  if (!subject.isLinear && !elements.isExact)
    reads = clip(sets, reads, subject.variable);
  reads = sets.rename(own(isl_set_drop_unused_params(reads.release())), inames,
                      reader) &
          sets.assumptions();
}

/// Whether, in one iteration of the loops of `write`, it has the read's
/// element.
bool FlowFinder::hasOwnElement(const Access &write) {
  return !isFinal && haveSameAxes(write, subject) && isa<StoreOp>(write.op) &&
         areWithin(write.getInames(), inames) &&
         sets.getOrder().precedes(write.instruction, subject.instruction) &&
         llvm::equal(write.indices, subject.indices, areEquivalent) &&
         llvm::all_of(write.indices, [&](Value index) {
           return isSteady(execution, index, write.instruction,
                           subject.instruction);
         });
}

/// A write that data decides on is sure only for a read that the same data
/// decides on, in the same iteration.
isl::Set FlowFinder::narrowToSure(const Access &write, const isl::Set &may) {
  InstructionOp writer = write.instruction, user = subject.instruction;
  if (isFinal || !sets.getOrder().precedes(writer, user))
    return {};
  if (Value test = writer.getCondition();
      test && !sets.condition(test).isExact &&
      !someWriterRuns(execution, writer, subject))
    return {};
  for (auto [own, other] : llvm::zip(write.indices, subject.indices))
    if (!sets.affine(own) &&
        !(areEquivalent(own, other) && isSteady(execution, own, writer, user)))
      return {};

  SmallVector<Value> shared, others;
  for (Value iname : write.getInames())
    (llvm::is_contained(inames, iname) ? shared : others).push_back(iname);
  for (Value bound : sets.dataParameters(others))
    if (!isSteady(execution, asVariable(bound), writer, user))
      return {};
  isl::Set sure = may & sameIteration(sets, shared, 0, reader);
  return others.empty() ? sure : sure & sets.instances(write.getInames());
}

FlowFinder::Candidate FlowFinder::describe(const Access &write) {
  SmallVector<Value> loops = write.getInames();
  Estimate written = footprint(sets, write);
  bool isComparable = haveSameAxes(write, subject);
  isl::Set may =
      reads & (isComparable ? written.set : parametersOf(written.set));
  if (!isFinal) {
    if (!isComparable || !written.isExact) {
      Estimate pairs = execution.overlaps(write, subject);
      may = may & sets.rename(parametersOf(pairs.set), inames, reader, 1);
      // Two views of one storage meet by their places in it.
      isComparable |= pairs.isExact;
    }
    may = may & (options.sameCopy
                     ? options.sameCopy(write, 0)
                     : execution.sameCopy(execution.copiesOf(write.variable),
                                          loops, 0, inames, reader));
    may = may & execution.before(write, 0, subject, reader);
  }
  if (!isComparable || (execution.isUpdate(write) &&
                        !(options.isPlain && options.isPlain(write))))
    return {&write, may};
  bool isSure = written.isExact || (options.isSure && options.isSure(write));
  return {&write, may, isSure ? may : narrowToSure(write, may)};
}

void FlowFinder::findCandidates() {
  findReads();
  auto add = [&](const Access &write) {
    if (options.isHidden && options.isHidden(write))
      return false;
    Candidate candidate = describe(write);
    if (isl::isEmpty(candidate.may) != Answer::Yes)
      candidates.push_back(candidate);
    return false;
  };
  if (!isFinal) {
    execution.anyWrite(subject, add);
    return;
  }
  for (const Access *access : execution.accessesTo(subject.variable))
    if (access->isWrite)
      add(*access);
}

isl::Set FlowFinder::withoutWriter(const Access &write, const isl::Set &pairs,
                                   unsigned copy) {
  return isl::projectOut(pairs, sets.ids(write.getInames(), copy));
}

bool FlowFinder::isPlainlyCoveredBy(const Access &write) {
  return hasOwnElement(write) &&
         someWriterRuns(execution, write.instruction, subject) &&
         !execution.isUpdate(write);
}

bool FlowFinder::isCoveredBy(const Access &write) {
  if (!reads)
    findReads();
  Candidate candidate = describe(write);
  if (!candidate.must)
    return false;
  auto shared = llvm::filter_to_vector(write.getInames(), [&](Value iname) {
    return llvm::is_contained(inames, iname);
  });
  return isl::isSubset(
             reads,
             withoutWriter(write, candidate.must & sameIteration(sets, shared,
                                                                 0, reader))) ==
         Answer::Yes;
}

bool FlowFinder::isCoveredByBranches() {
  SmallVector<InstructionOp> writers;
  branches.clear();
  if (!isFinal)
    execution.anyWrite(subject, [&](const Access &write) {
      if (InstructionOp(write.instruction).getCondition() &&
          !(options.isHidden && options.isHidden(write)) &&
          hasOwnElement(write) && !execution.isUpdate(write)) {
        branches.push_back(&write);
        writers.push_back(write.instruction);
      }
      return false;
    });
  if (writers.size() < 2 || !someWriterRuns(execution, writers, subject))
    branches.clear();
  return !branches.empty();
}

/// If one iteration of some outer loops provides for all its reads, no earlier
/// one matters. That leaves far smaller sets to compare.
bool FlowFinder::confineToIteration() {
  if (isFinal || candidates.empty())
    return false;
  auto loopsWith = [&](const Candidate &candidate) {
    return execution.getNesting().sharedLoops(candidate.write->instruction,
                                              candidate.write->getInames(),
                                              subject.instruction, inames);
  };
  auto shared = llvm::map_to_vector(candidates, loopsWith);
  SmallVector<Value> nest = *llvm::max_element(
      shared, [](auto &a, auto &b) { return a.size() < b.size(); });
  for (ArrayRef<Value> loops = nest; !loops.empty();
       loops = loops.drop_back()) {
    isl::Set same = sameIteration(sets, loops, 0, reader), rest = reads;
    SmallVector<Candidate, 4> inside;
    for (auto [candidate, own] : llvm::zip(candidates, shared)) {
      if (!areWithin(loops, own))
        continue;
      inside.push_back({candidate.write, candidate.may & same,
                        candidate.must ? candidate.must & same : isl::Set()});
      if (candidate.must)
        rest = rest - withoutWriter(*candidate.write, inside.back().must);
    }
    if (isl::isEmpty(rest) == Answer::Yes) {
      candidates = inside;
      return true;
    }
  }
  return false;
}

isl::Set FlowFinder::removeHidden(const Candidate &candidate) {
  const Access &write = *candidate.write;
  isl::Set pairs = candidate.may;
  for (const Candidate &other : candidates) {
    const Access &later = *other.write;
    if (!other.must || areTriviallyDisjoint(write, later))
      continue;
    sets.getContext().renewBudget();
    isl::Set triples = pairs & sets.rename(other.must, later.getInames(), 1) &
                       execution.before(write, 0, later, 1);
    if (isl::isEmpty(triples) != Answer::Yes)
      pairs = isl::coalesce(pairs - withoutWriter(later, triples, 1));
  }
  if (branches.empty())
    return pairs;
  isl::Set beforeAll = sets.universe();
  for (const Access *branch : branches)
    beforeAll = beforeAll & execution.before(write, 0, *branch, reader);
  return pairs - (pairs & beforeAll);
}

isl::Set FlowFinder::findInitial() {
  if (candidates.empty())
    findCandidates();
  isl::Set rest = reads;
  for (const Candidate &candidate : candidates)
    if (candidate.must)
      rest = rest - withoutWriter(*candidate.write, candidate.must);
  return sets.withoutData(rest);
}

Flow FlowFinder::run() {
  findCandidates();
  bool isCovered = confineToIteration();
  isCovered |= isCoveredByBranches();
  Flow flow;
  flow.initial = isCovered ? own(isl_set_empty(isl_set_get_space(reads.get())))
                           : findInitial();
  for (const Candidate &candidate : candidates)
    if (isl::Set pairs = sets.withoutData(removeHidden(candidate));
        isl::isEmpty(pairs) != Answer::Yes)
      flow.sources.push_back({candidate.write, pairs});
  return flow;
}

isl::Set Flow::from(const Access *write) const {
  for (const Source &source : sources)
    if (source.write == write)
      return source.pairs;
  return own(isl_set_empty(isl_set_get_space(initial.get())));
}

Flow Execution::flowInto(const Access &read, const FlowOptions &options) {
  return FlowFinder(*this, read, options).run();
}

Flow Execution::finalFlow(const Access &write, const FlowOptions &options) {
  return FlowFinder(*this, write, options).run();
}

bool Execution::isCovered(const Access &read, const Copies &copies) {
  FlowOptions options;
  options.sameCopy = [&](const Access &write, unsigned copy) {
    return sameCopy(copies, write.getInames(), copy, read.getInames(), reader);
  };
  FlowFinder finder(*this, read, options);
  // One earlier instruction provides for most reads, and for many alike.
  auto coversAlone = [&](const Access &write) {
    if (!sets.getOrder().precedes(write.instruction, read.instruction) ||
        !llvm::all_of(copies.pair(write.getInames(), read.getInames()),
                      [](auto pair) { return pair.first == pair.second; }))
      return false;
    std::pair key(&write, accesses.representative(&read));
    if (!covers.contains(key)) {
      bool result = finder.isCoveredBy(write);
      covers[key] = result;
    }
    return covers[key];
  };
  return anyWrite(read,
                  [&](const Access &write) {
                    return finder.isPlainlyCoveredBy(write);
                  }) ||
         finder.isCoveredByBranches() || anyWrite(read, coversAlone) ||
         isl::isEmpty(finder.findInitial()) == Answer::Yes;
}

SmallVector<Value> Execution::privateLoops(VariableOp variable) {
  ArrayRef<const Access *> all = accessesTo(variable);
  if (!variable.isTemporary() || all.empty())
    return {};
  StringAttr storage = variable.getStorageName();
  if (auto known = knownPrivateLoops.find(storage);
      known != knownPrivateLoops.end())
    return known->second;
  Copies common = {{}, llvm::to_vector<2>(all.front()->getInames())};
  for (const Access *access : all)
    llvm::erase_if(common.inames, [loops = access->getInames()](Value iname) {
      return !llvm::is_contained(loops, iname);
    });
  if (!common.inames.empty() && !llvm::all_of(all, [&](const Access *access) {
        return access->isWrite || isCovered(*access, common);
      }))
    common.inames.clear();
  return knownPrivateLoops[storage] = llvm::to_vector(common.inames);
}

isl::Set Execution::unwritten(const Access &read) {
  Estimate elements = footprint(sets, read);
  // Where data picks the element, the read is lost only if none is written.
  bool isWhole = !elements.isExact && evaluatedInstances(sets, read.op).isExact;
  if (!VariableOp(read.variable).isTemporary() ||
      (!elements.isExact && !isWhole))
    return sets.nothing();
  isl::Set rest =
      sets.rename(parametersOf(elements.set), read.getInames(), reader) &
      sets.assumptions();
  for (const Flow::Source &source : flowInto(read).sources)
    rest = rest - isl::projectOut(parametersOf(source.pairs),
                                  sets.ids(source.write->getInames()));
  return rest ? rest : sets.nothing();
}

bool Execution::reachesOutput(const Access &read, const isl::Set &instances,
                              unsigned depth) {
  if (isl::isEmpty(instances) != Answer::No)
    return false;
  InstructionOp instruction = read.instruction;
  SmallVector<Value> loops = read.getInames();
  isl::Set tainted = isl::projectOut(
      sets.rename(instances, loops, 0, reader),
      sets.ids(ArrayRef(loops).drop_front(instruction.getWithin().size())));

  auto passesOn = [&](const Access &write, const Access &next) {
    if (next.isWrite || isUpdate(next) || !footprint(sets, next).isExact)
      return false;
    Flow flow = flowInto(next);
    auto readers = [&](const Access &source, const isl::Set &pairs) {
      return isl::projectOut(parametersOf(pairs), sets.ids(source.getInames()));
    };
    isl::Set reached = readers(write, flow.from(&write) & tainted);
    for (const Flow::Source &other : flow.sources)
      if (other.write != &write && !isUpdate(write) && !isUpdate(*other.write))
        reached = reached - readers(*other.write, other.pairs);
    return reachesOutput(next, reached, depth + 1);
  };
  return llvm::any_of(accesses.of(instruction), [&](const Access &write) {
    if (!write.isWrite || !VariableOp(write.variable).isTemporary())
      return write.isWrite;
    return depth < maxHops &&
           llvm::any_of(
               accessesTo(write.variable),
               [&](const Access *next) { return passesOn(write, *next); });
  });
}

} // namespace mlir::loopy
