// Divides instructions into the nests that share no loop.

#include "LoopyDialect/Transforms/Inames.h"
#include "Nest.h"
#include "llvm/ADT/IntEqClasses.h"
#include <queue>

namespace mlir::loopy {

/// The loops that `instruction` may have in common with others. A reduction has
/// its own unless it is `simul` or instructions are within it.
static SetVector<Value> sharedLoops(InstructionOp instruction,
                                    const DenseSet<Value> &occupied) {
  SetVector<Value> loops(llvm::from_range, instruction.getWithin());
  instruction.walk([&](ReduceOp reduce) {
    for (Value iname : reduce.getInames())
      if (reduce.getSimul() || occupied.contains(iname))
        loops.insert(iname);
  });
  return loops;
}

std::optional<SmallVector<Portion, 0>> divide(Script &script,
                                              const Portion &portion) {
  KernelOp kernel = script.getKernel();
  llvm::StringSet<> wanted(llvm::from_range, portion.ids),
      hosts(llvm::from_range, portion.hostLoops);
  InstructionOrder order(kernel);
  auto instructions =
      llvm::filter_to_vector(order.getSorted(), [&](InstructionOp op) {
        return wanted.contains(op.getName());
      });
  DenseSet<Value> occupied;
  DenseMap<Value, unsigned> positions, firstUsers;
  for (auto [position, op] : llvm::enumerate(instructions)) {
    occupied.insert_range(op.getWithin());
    positions[op] = position;
  }
  llvm::IntEqClasses classes(instructions.size());
  for (auto [position, op] : llvm::enumerate(instructions))
    for (Value iname : sharedLoops(op, occupied))
      if (!hosts.contains(nameOf(iname)))
        classes.join(position,
                     firstUsers.try_emplace(iname, position).first->second);
  classes.compress();

  SmallVector<Portion, 0> parts(classes.getNumClasses(),
                                {{}, portion.hostLoops}),
      sorted;
  SmallVector<SetVector<unsigned>> followers(parts.size());
  SmallVector<unsigned> waiting(parts.size());
  for (auto [position, op] : llvm::enumerate(instructions)) {
    unsigned own = classes[position];
    parts[own].ids.push_back(op.getName().str());
    for (Value earlier : op.getAfter())
      if (auto found = positions.find(earlier);
          found != positions.end() && classes[found->second] != own)
        waiting[own] += followers[classes[found->second]].insert(own);
  }
  std::priority_queue<unsigned, std::vector<unsigned>, std::greater<>> ready;
  for (unsigned part : llvm::seq(classes.getNumClasses()))
    if (!waiting[part])
      ready.push(part);
  while (!ready.empty()) {
    unsigned part = ready.top();
    ready.pop();
    sorted.push_back(parts[part]);
    for (unsigned next : followers[part])
      if (--waiting[next] == 0)
        ready.push(next);
  }
  return sorted.size() == parts.size() ? std::optional(sorted) : std::nullopt;
}

} // namespace mlir::loopy
