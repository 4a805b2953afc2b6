// Which of two loops is outside, and so which of two instances runs first.

#include "LoopyDialect/Analysis/LoopNesting.h"
#include "LoopyDialect/Analysis/Grid.h"

namespace mlir::loopy {

LoopNesting::LoopNesting(KernelSets &sets) : sets(sets) {
  KernelOp kernel = sets.getKernel();
  for (InstructionOp instruction : kernel.getOps<InstructionOp>()) {
    for (Value iname : instruction.getWithin()) {
      ++statementCounts[iname];
      ranks.try_emplace(iname, ranks.size());
    }
  }
  if (ScheduleOp schedule = kernel.getSchedule())
    schedule.walk([&](LoopOp loop) {
      depths[loop.getIname()] = loopsAround(loop).size() + 1;
    });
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
      return depths.contains(outer) && depths[outer] < depths.lookup(inner);
    });
    keepOutermost([&](Value outer, Value inner) {
      return statementCounts.lookup(outer) > statementCounts.lookup(inner);
    });
    keepOutermost(
        [&](Value outer, Value inner) { return isPrioritized(outer, inner); });
    keepOutermost([&](Value outer, Value inner) {
      return llvm::is_contained(sets.domainOf(inner).getOuter(), outer);
    });
    keepOutermost([&](Value outer, Value inner) {
      return ranks.contains(outer) && ranks[outer] < ranks.lookup(inner);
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

ArrayRef<InstructionOp> LoopNesting::interruptions(Value loop) {
  auto [entry, isNew] = knownInterruptions.try_emplace(loop);
  if (!isNew)
    return entry->second;
  DenseSet<Value> inside;
  for (Operation *user : loop.getUsers())
    if (auto instruction = isa<ReduceOp>(user)
                               ? user->getParentOfType<InstructionOp>()
                               : dyn_cast<InstructionOp>(user))
      inside.insert(instruction);
  ArrayRef<InstructionOp> sorted = sets.getOrder().getSorted();
  DenseSet<Value> later = inside, earlier;
  for (InstructionOp op : sorted)
    if (!later.contains(op) &&
        llvm::any_of(op.getAfter(), [&](Value v) { return later.contains(v); }))
      later.insert(op);
  for (InstructionOp op : llvm::reverse(sorted)) {
    if (earlier.contains(op) && later.contains(op) && !op.isWithin(loop))
      entry->second.push_back(op);
    if (earlier.contains(op) || inside.contains(op))
      earlier.insert_range(op.getAfter());
  }
  return entry->second;
}

SmallVector<Value> LoopNesting::sharedLoops(InstructionOp a,
                                            ValueRange inamesOfA,
                                            InstructionOp b,
                                            ValueRange inamesOfB) {
  auto isBetween = [&](InstructionOp other) {
    InstructionOrder &order = sets.getOrder();
    // One of the two is itself outside the loop if only its reduction is in it.
    auto leads = [&](InstructionOp x, InstructionOp y) {
      return (x == other || order.precedes(x, other)) &&
             order.precedes(other, y);
    };
    return leads(a, b) || leads(b, a);
  };
  return sort(llvm::filter_to_vector(inamesOfA, [&](Value iname) {
    return llvm::is_contained(inamesOfB, iname) && isSequential(iname) &&
           (a == b || llvm::none_of(interruptions(iname), isBetween));
  }));
}

isl::Set LoopNesting::happensBefore(const Access &a, const Access &b) {
  SmallVector<Value> inames = a.getInames(), others = b.getInames();
  SmallVector<Value> shared =
      sharedLoops(a.instruction, inames, b.instruction, others);
  isl::Set before = earlierIteration(sets, shared);
  if (a.instruction == b.instruction && comesFirst(a, b)) {
    llvm::erase_if(inames,
                   [&](Value v) { return !llvm::is_contained(others, v); });
    return before | sameIteration(sets, inames);
  }
  if (sets.getOrder().precedes(a.instruction, b.instruction))
    return before | sameIteration(sets, shared);
  return before;
}

void pinNesting(KernelOp kernel) {
  KernelSets sets(kernel);
  LoopNesting nesting(sets);
  auto isLoop = [](Value iname) { return asIname(iname).isSequential(); };
  SmallVector<Value> written, pinned;
  for (InstructionOp instruction : kernel.getOps<InstructionOp>()) {
    if (!llvm::equal(instruction.getWithin(), written)) {
      pinned = written = instruction.getWithin();
      llvm::copy(nesting.sort(llvm::filter_to_vector(written, isLoop)),
                 llvm::make_filter_range(pinned, isLoop).begin());
    }
    if (pinned != written)
      instruction.getWithinMutable().assign(pinned);
  }
}

} // namespace mlir::loopy
