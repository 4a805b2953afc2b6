// Which of two loops is outside, and so which of two instances runs first.

#include "LoopyDialect/Analysis/LoopNesting.h"

namespace mlir::loopy {

LoopNesting::LoopNesting(KernelSets &sets) : sets(sets) {
  KernelOp kernel = sets.getKernel();
  for (InstructionOp instruction : kernel.getOps<InstructionOp>()) {
    for (Value iname : instruction.getWithin())
      ++statementCounts[iname];
  }
  // A reduction's update is one more statement, within all loops around it.
  for (InameOp iname : kernel.getOps<InameOp>())
    for (Operation *user : iname->getUsers())
      if (isa<ReduceOp>(user)) {
        ++statementCounts[iname];
        for (Value outer : Access{user}.getInames())
          statementCounts[outer] += 2;
      }
  for (PriorityOp priority : kernel.getOps<PriorityOp>())
    for (auto [outer, inner] :
         llvm::zip(priority.getInames(),
                   llvm::drop_begin(priority.getInames(),
                                    !priority.getInames().empty())))
      nextInPriority[outer].push_back(inner);
}

bool LoopNesting::isPrioritized(Value outer, Value inner) {
  if (!nextInPriority.contains(outer))
    return false;
  auto [entry, isNew] = insideByPriority.try_emplace(outer);
  for (SmallVector<Value> pending(isNew, outer); !pending.empty();)
    for (Value next : nextInPriority.lookup(pending.pop_back_val()))
      if (entry->second.insert(next).second)
        pending.push_back(next);
  return entry->second.contains(inner);
}

SmallVector<Value> LoopNesting::sort(ValueRange inames) {
  SmallVector<Value> sorted, rest(inames);
  while (!rest.empty()) {
    SmallVector<Value> candidates = rest;
    // Drops those that another must enclose, unless that would leave none.
    auto keepOutermost = [&](auto encloses) {
      auto free = llvm::filter_to_vector(candidates, [&](Value inner) {
        return llvm::none_of(candidates, [&](Value outer) {
          return outer != inner && encloses(outer, inner);
        });
      });
      if (!free.empty())
        candidates = free;
    };
    keepOutermost([&](Value outer, Value inner) {
      return statementCounts.lookup(outer) > statementCounts.lookup(inner);
    });
    keepOutermost(
        [&](Value outer, Value inner) { return isPrioritized(outer, inner); });
    keepOutermost([&](Value outer, Value inner) {
      return llvm::is_contained(sets.domainOf(inner).getOuter(), outer);
    });
    sorted.push_back(candidates.front());
    llvm::erase(rest, candidates.front());
  }
  return sorted;
}

/// Whether `a` comes before `b` within one instance of their instruction.
static bool comesFirst(const Access &a, const Access &b) {
  return a.isWrite != b.isWrite ? b.isWrite
                                : a.isWrite && a.op->isBeforeInBlock(b.op);
}

isl::Set LoopNesting::happensBefore(const Access &a, const Access &b) {
  SmallVector<Value> others = b.getInames(), shared, parallel;
  for (Value iname : a.getInames())
    if (llvm::is_contained(others, iname))
      (asIname(iname).isSequential() ? shared : parallel).push_back(iname);
  shared = sort(shared);
  isl::Set before = earlierIteration(sets, shared);
  if (a.instruction == b.instruction && comesFirst(a, b))
    return before |
           (sameIteration(sets, shared) & sameIteration(sets, parallel));
  if (sets.getOrder().precedes(a.instruction, b.instruction))
    return before | sameIteration(sets, shared);
  return before;
}

isl::Set LoopNesting::wouldHappenBefore(const Access &a, const Access &b) {
  InstructionOp instruction = a.instruction;
  if (instruction != b.instruction)
    return sets.nothing();
  SmallVector<Value> same, parallel;
  for (Value value : instruction.getWithin()) {
    InameOp iname = asIname(value);
    bool isApart =
        iname.isSequential() || isPrivateTo(iname, a.isWrite ? a : b);
    (isApart ? same : parallel).push_back(value);
  }
  return sameIteration(sets, same) & earlierIteration(sets, sort(parallel));
}

} // namespace mlir::loopy
