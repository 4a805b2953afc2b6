// Checks that no value has to pass between the copies of a private or local
// variable.

#include "LoopyDialect/Analysis/Coverage.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "Parallel.h"

namespace mlir::loopy {

/// The inames of `write` whose iterations each have a copy of its variable.
static SmallVector<Value> copyInames(const Access &write) {
  return inamesWhere(write.instruction, spaceOf(write) == AddressSpace::Private
                                            ? &InameOp::isHardware
                                            : &InameOp::isGroup);
}

static bool usesAxisOf(InstructionOp instruction, Value iname) {
  return llvm::any_of(instruction.getWithin(), [&](Value own) {
    return asIname(own).getTagAttr() == asIname(iname).getTagAttr();
  });
}

static LogicalResult reportLostWrite(KernelSets &sets, const Access &write,
                                     const Access &read,
                                     const isl::Set &pairs) {
  VariableOp variable = read.variable;
  bool isPrivate = spaceOf(read) == AddressSpace::Private;
  SmallVector<Value> parallel = copyInames(write);
  Witness witness(sets, pairs);
  InFlightDiagnostic error = emitError(read.op->getLoc());
  error << "each work" << (isPrivate ? "-item" : " group") << " has its own '"
        << variable.getName()
        << "', but a value flows through it across the parallel "
        << quotedNames(culprits(witness, parallel)) << ": "
        << describeAccess(witness, write, 0, true) << " and "
        << describeAccess(witness, read, 1, true) << " "
        << witness.element(variable) << witness.arguments();
  error.attachNote(write.op->getLoc())
      << "leave the iname sequential, or share the temporary with "
         "--set-temporary-address-space";
  return error;
}

/// Whether the iterations of `iname` may write different values.
static bool variesWith(InstructionOp writer, Value iname) {
  SetVector<Operation *> sources;
  sources.insert(writer);
  bool isUsed = false;
  for (size_t next = 0; next < sources.size() && !isUsed; ++next)
    walkThroughRules(cast<InstructionOp>(sources[next]), [&](Operation *op) {
      for (OpOperand &use : op->getOpOperands())
        isUsed |= use.get() == iname && isValueUse(use);
      if (auto load = dyn_cast<LoadOp>(op))
        for (Operation *user : load.getVariable().getUsers())
          if (auto other = dyn_cast<InstructionOp>(user->getParentOp());
              isa<StoreOp>(user) && other.isWithin(iname))
            sources.insert(other);
    });
  return isUsed;
}

namespace {

/// The accesses of one launch to one storage.
class CopyChecker {
public:
  CopyChecker(KernelChecker &checker, KernelSets &sets, LoopNesting &nesting,
              const Grid &grid, ArrayRef<const Access *> list)
      : checker(checker), sets(sets), nesting(nesting), grid(grid), list(list) {
  }

  LogicalResult run();

private:
  isl::Set sameCopy(const Access &write, const Access &read);
  isl::Set uncovered(Coverage &coverage, const Access &read);
  bool isLost(const Access &write, const Access &read, const isl::Set &reads,
              const isl::Set &sameCopy);
  bool hides(const Access &cover, const Access &write, const Access &read);
  bool isMissed(const Access &write, const Access &read);
  bool lacksSomeCopy(Coverage &coverage, const Access &read,
                     const isl::Set &gaps);
  bool hasOneGrid();
  void warn(const Access &read);

  KernelChecker &checker;
  KernelSets &sets;
  LoopNesting &nesting;
  const Grid &grid;
  ArrayRef<const Access *> list;
};

} // namespace

isl::Set CopyChecker::sameCopy(const Access &write, const Access &read) {
  isl::Set same =
      grid.samePlace(TagKind::Group, write.instruction, read.instruction);
  if (spaceOf(read) == AddressSpace::Local)
    return same;
  return same &
         grid.samePlace(TagKind::Local, write.instruction, read.instruction);
}

isl::Set CopyChecker::uncovered(Coverage &coverage, const Access &read) {
  return coverage.uncovered(read, [&](const Access &write, const Access &) {
    return sameCopy(write, read);
  });
}

void CopyChecker::warn(const Access &read) {
  checker.warnUndecided(read,
                        "a value flows through it across a parallel iname",
                        "if it can, leave the iname sequential or share the "
                        "temporary with --set-temporary-address-space");
}

/// Reports it if `write` gives another copy what one of `reads` needs.
bool CopyChecker::isLost(const Access &write, const Access &read,
                         const isl::Set &reads, const isl::Set &sameCopy) {
  Estimate conflicts = findConflicts(sets, write, read);
  isl::Set pairs = conflicts.set & reads &
                   (sameIteration(sets, grid.getHostLoops()) - sameCopy);
  isl::Answer isSafe = isl::isEmpty(pairs);
  if (areExempt(write, read) || isSafe == isl::Answer::Yes)
    return false;
  if (conflicts.isExact && isSafe == isl::Answer::No)
    return failed(reportLostWrite(sets, write, read, pairs));
  warn(read);
  return false;
}

/// Whether `cover`, in the copy of `read`, would come after the instances of
/// `write` in other copies if the parallel loops were sequential.
bool CopyChecker::hides(const Access &cover, const Access &write,
                        const Access &read) {
  InstructionOrder &order = sets.getOrder();
  if (order.precedes(write.instruction, cover.instruction))
    return true;
  return llvm::all_of(copyInames(write), [&](Value iname) {
    if (InstructionOp(read.instruction).isWithin(iname))
      return usesAxisOf(cover.instruction, iname);
    if (!order.precedes(write.instruction, read.instruction))
      return true;
    return !order.precedes(cover.instruction, write.instruction) &&
           (usesAxisOf(read.instruction, iname) ||
            !variesWith(write.instruction, iname));
  });
}

/// Reports it if the copy of `read` holds a value that `write` has outdated.
bool CopyChecker::isMissed(const Access &write, const Access &read) {
  auto fresh = llvm::filter_to_vector(list, [&](const Access *cover) {
    return !cover->isWrite || hides(*cover, write, read);
  });
  if (fresh.size() == list.size())
    return false;
  llvm::erase_if(fresh, [&](const Access *cover) {
    return cover->isWrite && !evaluatedInstances(sets, cover->op).isExact;
  });
  Coverage coverage(sets, nesting, fresh);
  isl::Set stale = uncovered(coverage, read);
  // What leaves out an axis must give one result in all copies along it.
  isl::Set same = sameCopy(write, read);
  for (Value iname : copyInames(write))
    if (auto [first, last] = sets.constantBounds(iname);
        !usesAxisOf(read.instruction, iname) && first)
      same = same & isl::eq(sets.of(iname), sets.constant(*first));
  return isl::isEmpty(stale) != isl::Answer::Yes &&
         isLost(write, read, stale, same);
}

/// Whether `read` runs all along an axis that it leaves out, also where the
/// writes do not reach. What it then computes may or may not be used.
bool CopyChecker::lacksSomeCopy(Coverage &coverage, const Access &read,
                                const isl::Set &gaps) {
  InstructionOp reader = read.instruction;
  SmallVector<const Grid::Axis *> leftOut;
  isl::Set everywhere = sets.universe();
  auto indexAlong = [&](const Grid::Axis &axis) {
    return sets.of(axis.inames.front(), 2);
  };
  for (const Grid::Axis &axis : grid.getAxes())
    if ((!axis.isLocal() || spaceOf(read) == AddressSpace::Private) &&
        !axis.inameAmong(reader.getWithin()) && !axis.runsOnce(reader)) {
      leftOut.push_back(&axis);
      everywhere = everywhere & isl::le(sets.constant(0), indexAlong(axis)) &
                   isl::lt(indexAlong(axis), axis.extent);
    }
  if (leftOut.empty())
    return false;
  isl::Set missing =
      coverage.uncovered(read, [&](const Access &write, const Access &) {
        isl::Set same = sameCopy(write, read);
        for (const Grid::Axis *axis : leftOut)
          if (Value iname = axis->inameAmong(copyInames(write)))
            same = same & isl::eq(sets.of(iname) - grid.lowerBound(iname),
                                  indexAlong(*axis));
        return same;
      });
  return isl::isEmpty((missing & everywhere) - gaps) != isl::Answer::Yes;
}

/// Whether any write to a copy hides the writes to all others: all accesses are
/// in the same parallel loops, or the copies are the parts of a reduction.
bool CopyChecker::hasOneGrid() {
  SetVector<Value> inames;
  for (const Access *access : list) {
    if (access->isWrite)
      inames.insert_range(copyInames(*access));
    else if (llvm::any_of(access->op->getUsers(), llvm::IsaPred<GroupReduceOp>))
      return true;
  }
  return llvm::all_of(list, [&](const Access *access) {
    return llvm::all_of(inames, [&](Value iname) {
      return InstructionOp(access->instruction).isWithin(iname);
    });
  });
}

LogicalResult CopyChecker::run() {
  Coverage coverage(sets, nesting, list);
  bool isUniform = hasOneGrid();
  for (const Access *read : list) {
    if (read->isWrite)
      continue;
    isl::Set gaps = uncovered(coverage, *read);
    bool hasGaps = isl::isEmpty(gaps) != isl::Answer::Yes;
    auto isFault = [&](const Access &write) {
      return (hasGaps && isLost(write, *read, gaps, sameCopy(write, *read))) ||
             (!isUniform && isMissed(write, *read));
    };
    if ((hasGaps || !isUniform) &&
        coverage.getWrites().anyConflicting(*read, isFault))
      return failure();
    if (!isUniform && lacksSomeCopy(coverage, *read, gaps))
      warn(*read);
  }
  return success();
}

LogicalResult KernelChecker::checkCopies(LaunchOp launch, const Grid &grid) {
  if (grid.getAxes().empty())
    return success();
  for (auto &[storage, list] :
       accesses.groupByStorage(instructionsUnder(launch)))
    if (spaceOf(*list.front()) != AddressSpace::Global &&
        failed(CopyChecker(*this, sets, nesting, grid, list).run()))
      return failure();
  return success();
}

} // namespace mlir::loopy
