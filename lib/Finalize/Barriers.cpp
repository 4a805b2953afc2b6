// Inserts a local barrier wherever two work-items of a group can touch the same
// element, one writing, and no barrier lies between.

#include "LoopyDialect/Analysis/EarlyExits.h"
#include "Stages.h"

namespace mlir::loopy {
namespace {

using AccessList = SetVector<const Access *>;

/// What a node of the schedule shows to its neighbours.
struct Summary {
  /// The accesses that can come before its first barrier, and after its last.
  AccessList head, tail;
  /// Whether a barrier is sure to be met in it.
  bool separates = false;
};

/// Accesses since the last barrier.
class Pending {
public:
  void add(const AccessList &accesses) {
    for (const Access *access : accesses) {
      all.insert(access);
      byStorage[VariableOp(access->variable).getStorageName()].insert(access);
    }
  }

  bool anyConflicting(const Access &access,
                      function_ref<bool(const Access &)> test) const {
    auto index = byStorage.find(VariableOp(access.variable).getStorageName());
    return index != byStorage.end() &&
           index->second.anyConflicting(access, test);
  }

  AccessList all;

private:
  DenseMap<StringAttr, AccessIndex> byStorage;
};

class BarrierInserter {
public:
  BarrierInserter(LaunchOp launch, const Grid &grid, Execution &execution,
                  KernelChecker *checker);

  Summary visitBody(Operation *parent);
  bool hasFailed() const { return failedOnce; }

private:
  Summary visit(Operation *node);
  bool separateBefore(Operation *node, const Pending &pending,
                      const AccessList &head, bool isCarried);
  bool needsBarrier(const Access &a, const Access &b, Operation *parent,
                    bool isCarried);
  /// A loop around `node` whose trip count differs between work-items, or null.
  Value divergentLoopAround(Operation *node);
  bool alwaysRuns(LoopOp loop);
  void refuseDivergence(Location loc, const Twine &what, Value loop);

  const Grid &grid;
  Execution &execution;
  KernelAccesses &accesses;
  KernelSets &sets;
  KernelChecker *checker;
  /// The storages that work-items share and this launch writes.
  DenseSet<StringAttr> shared;
  DenseMap<std::tuple<const Access *, const Access *, Operation *, unsigned>,
           bool>
      answers;
  bool failedOnce = false;
};

} // namespace

BarrierInserter::BarrierInserter(LaunchOp launch, const Grid &grid,
                                 Execution &execution, KernelChecker *checker)
    : grid(grid), execution(execution), accesses(execution.getAccesses()),
      sets(execution.getSets()), checker(checker) {
  for (InstructionOp instruction : instructionsUnder(launch))
    for (Value written : writtenVariables(instruction))
      if (asVariable(written).getEffectiveSpace() != AddressSpace::Private)
        shared.insert(asVariable(written).getStorageName());
}

Value BarrierInserter::divergentLoopAround(Operation *node) {
  for (Value iname : loopsAround(node)) {
    if (VariableOp flag = findExitFlag(iname);
        flag && variesInGroup(flag) && isEndless(sets, iname))
      return iname;
    // Without its data bounds the loop may still have others, which all share.
    SmallVector<Value> bounds =
        llvm::filter_to_vector(sets.dataParameters(iname), variesInGroup);
    if (bounds.empty())
      continue;
    isl::Set range = isl::toDimensions(
        isl::projectOut(sets.instances(iname), sets.ids(bounds)),
        sets.id(iname));
    if (isl_set_is_bounded(range.get()) != isl_bool_true)
      return iname;
  }
  return {};
}

void BarrierInserter::refuseDivergence(Location loc, const Twine &what,
                                       Value loop) {
  if (!checker || std::exchange(failedOnce, true))
    return;
  InFlightDiagnostic error = emitError(loc);
  error << what.str() << " inside the loop '" << nameOf(loop)
        << "', whose trip count differs between work-items";
  error.attachNote()
      << "all work-items of a group must reach a barrier: give the "
         "loop a bound that they share";
}

bool BarrierInserter::needsBarrier(const Access &a, const Access &b,
                                   Operation *parent, bool isCarried) {
  auto [entry, isNew] = answers.try_emplace({&a, &b, parent, isCarried}, false);
  if (!isNew || areExempt(a, b))
    return entry->second;
  SmallVector<Value> loops = loopsAround(parent);
  auto loop = dyn_cast<LoopOp>(parent);
  if (loop && !isCarried)
    loops.push_back(loop.getIname());
  Estimate conflicts = execution.overlaps(a, b);
  isl::Set pairs = conflicts.set & sameIteration(sets, loops) &
                   grid.samePlace(TagKind::Group, a.instruction, b.instruction);
  if (isCarried)
    pairs = pairs & earlierIteration(sets, loop.getIname());
  isl::Answer isSafe = isl::isEmpty(
      pairs & grid.otherPlace(TagKind::Local, a.instruction, b.instruction));
  if (isSafe == isl::Answer::Yes)
    return false;

  Value divergent = divergentLoopAround(&parent->getRegion(0).front().front());
  if (!divergent)
    return entry->second = true;
  VariableOp variable = b.variable;
  if (variable.getEffectiveSpace() == AddressSpace::Local)
    refuseDivergence(b.op->getLoc(),
                     "'" + variable.getName() + "' needs a barrier", divergent);
  else if (checker && !failedOnce)
    failedOnce = failed(checker->judgeUndecided(
        a, b, {},
        "work-items touch the same element in the loop '" + nameOf(divergent) +
            "', which can hold no barrier"));
  return false;
}

/// Puts a barrier before `node` if its `head` conflicts with what is pending.
bool BarrierInserter::separateBefore(Operation *node, const Pending &pending,
                                     const AccessList &head, bool isCarried) {
  for (const Access *later : head)
    if (pending.anyConflicting(*later, [&](const Access &earlier) {
          return needsBarrier(earlier, *later, node->getParentOp(), isCarried);
        })) {
      OpBuilder builder(node);
      BarrierOp::create(builder, node->getLoc(), Scope::Local);
      return true;
    }
  return false;
}

/// Whether the loop has an iteration in each group that has any work.
bool BarrierInserter::alwaysRuns(LoopOp loop) {
  SmallVector<Value> outer = loopsAround(loop);
  for (const Grid::Axis &axis : grid.getAxes()) {
    if (!axis.isLocal() && axis.inames.size() > 1)
      return false;
    if (!axis.isLocal())
      outer.push_back(axis.inames.front());
  }
  SmallVector<Value> all = outer;
  all.push_back(loop.getIname());
  return sets.dataParameters(all).empty() && !findExitFlag(loop.getIname()) &&
         isl::isSubset(
             sets.instances(outer) & sets.assumptions(),
             isl::projectOut(sets.instances(all), sets.id(loop.getIname()))) ==
             isl::Answer::Yes;
}

Summary BarrierInserter::visit(Operation *node) {
  if (auto loop = dyn_cast<LoopOp>(node)) {
    Summary summary = visitBody(loop);
    summary.separates = summary.separates && alwaysRuns(loop);
    return summary;
  }
  Summary summary;
  auto run = dyn_cast<RunOp>(node);
  InstructionOp instruction = run ? run.getInstructionOp() : InstructionOp();
  summary.separates = !run || instruction.getBarrier();
  if (summary.separates || findGroupOperation(instruction))
    if (Value loop = divergentLoopAround(node))
      refuseDivergence(node->getLoc(),
                       summary.separates ? "a barrier stands"
                                         : "a reduction across a group stands",
                       loop);
  if (!summary.separates)
    for (const Access &access : accesses.of(instruction))
      if (shared.contains(VariableOp(access.variable).getStorageName()))
        summary.head.insert(accesses.representative(&access));
  summary.tail = summary.head;
  return summary;
}

Summary BarrierInserter::visitBody(Operation *parent) {
  Summary whole;
  Pending pending;
  // The nodes before the first barrier, with their heads.
  SmallVector<std::pair<Operation *, AccessList>, 0> opening;
  for (Operation &node : parent->getRegion(0).front()) {
    Summary summary = visit(&node);
    if (separateBefore(&node, pending, summary.head, /*isCarried=*/false)) {
      whole.separates = true;
      pending = {};
    }
    if (!whole.separates)
      opening.emplace_back(&node, std::move(summary.head));
    if (summary.separates) {
      whole.separates = true;
      pending = {};
    }
    pending.add(summary.tail);
  }

  for (auto &[node, head] : opening) {
    if (isa<LoopOp>(parent) &&
        separateBefore(node, pending, head, /*isCarried=*/true)) {
      whole.separates = true;
      break;
    }
    whole.head.set_union(head);
  }
  whole.tail = std::move(pending.all);
  return whole;
}

LogicalResult insertBarriers(LaunchOp launch, const Grid &grid,
                             Execution &execution, KernelChecker *checker) {
  if (!grid.hasLocalAxes())
    return success();
  BarrierInserter inserter(launch, grid, execution, checker);
  inserter.visitBody(launch);
  return failure(inserter.hasFailed());
}

} // namespace mlir::loopy
