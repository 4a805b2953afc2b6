// The partial order that dependencies give a kernel's instructions.

#include "LoopyDialect/Analysis/InstructionOrder.h"

#include <queue>

namespace mlir::loopy {

InstructionOrder::InstructionOrder(KernelOp kernel) {
  SmallVector<InstructionOp> written = kernel.list<InstructionOp>();
  DenseMap<Value, SmallVector<unsigned, 2>> dependents;
  SmallVector<unsigned> waiting;
  std::priority_queue<unsigned, std::vector<unsigned>, std::greater<>> ready;
  for (auto [position, instruction] : llvm::enumerate(written)) {
    for (Value earlier : instruction.getAfter())
      dependents[earlier].push_back(position);
    waiting.push_back(instruction.getAfter().size());
    if (!waiting.back())
      ready.push(position);
  }
  while (!ready.empty()) {
    InstructionOp next = written[ready.top()];
    ready.pop();
    positions[next] = sorted.size();
    sorted.push_back(next);
    for (unsigned dependent : dependents[next])
      if (--waiting[dependent] == 0)
        ready.push(dependent);
  }
  cyclic = sorted.size() < written.size();
}

bool InstructionOrder::precedes(InstructionOp earlier, InstructionOp later) {
  auto from = positions.find(earlier), to = positions.find(later);
  if (from == positions.end() || to == positions.end() ||
      from->second >= to->second)
    return false;
  if (to->second >= ancestors.size() &&
      llvm::is_contained(later.getAfter().take_front(16), earlier.getResult()))
    return true;
  while (ancestors.size() <= to->second) {
    llvm::BitVector all(ancestors.size());
    for (Value direct : sorted[ancestors.size()].getAfter()) {
      auto known = positions.find(direct.getDefiningOp());
      if (known == positions.end() || known->second >= all.size() ||
          all.test(known->second))
        continue;
      all.set(known->second);
      all |= ancestors[known->second];
    }
    ancestors.push_back(std::move(all));
  }
  return ancestors[to->second].test(from->second);
}

bool declaresNosync(InstructionOp a, InstructionOp b, AddressSpace space) {
  auto lists = [&](ValueRange list) {
    return llvm::is_contained(list, b.getResult());
  };
  return (space == AddressSpace::Global || lists(a.getNosyncLocal())) &&
         (space == AddressSpace::Local || lists(a.getNosyncGlobal()));
}

} // namespace mlir::loopy
