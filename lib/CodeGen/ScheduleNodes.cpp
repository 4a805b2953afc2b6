// A kernel's schedule as a tree that knows what its parts have in common.

#include "ScheduleNodes.h"
#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Analysis/Grid.h"
#include "LoopyDialect/Dialect/Externals.h"

namespace mlir::loopy {
namespace {

using Node = ScheduleNode;

struct Reader {
  std::vector<Node> readChildren(Operation *parent);
  std::optional<Node> readNode(Operation *op);

  std::optional<Speculation> &speculation;
  DenseSet<Value> dataBounds;
};

} // namespace

std::vector<Node> Reader::readChildren(Operation *parent) {
  std::vector<Node> nodes;
  for (Operation &op : parent->getRegion(0).front())
    if (std::optional<Node> node = readNode(&op))
      nodes.push_back(std::move(*node));
  return nodes;
}

std::optional<Node> Reader::readNode(Operation *op) {
  Node node{op->getLoc()};
  if (isa<BarrierOp, RunOp>(op)) {
    InstructionOp instruction =
        isa<RunOp>(op) ? cast<RunOp>(op).getInstructionOp() : nullptr;
    BarrierOp barrier =
        instruction ? instruction.getBarrier() : cast<BarrierOp>(op);
    node.isCollective = true;
    if (barrier)
      return barrier.isGlobal() ? std::nullopt : std::optional(std::move(node));
    if (instruction.getBody()->getOps<StoreOp>().empty() &&
        !getCall(instruction))
      return std::nullopt;
    if (!dataBounds.empty())
      for (Value variable : writtenVariables(instruction))
        if (dataBounds.contains(variable))
          node.writtenBounds.push_back(variable);
    node.instruction = instruction;
    instruction.walk([&](Operation *) { ++node.ops; });
    node.common = instruction.getWithin();
    node.mayOverrun = speculation && speculation->isHarmless(instruction);
    node.isCollective =
        instruction.getPartial() && findGroupOperation(instruction);
    return node;
  }

  node.children = readChildren(op);
  node.launch = dyn_cast<LaunchOp>(op);
  node.holdsLaunch = bool(node.launch);
  node.mayOverrun = llvm::all_of(node.children, std::mem_fn(&Node::mayOverrun));
  for (const Node &child : node.children) {
    node.isCollective |= child.isCollective;
    node.holdsLaunch |= child.holdsLaunch;
    node.ops += child.ops;
    llvm::append_range(node.writtenBounds, child.writtenBounds);
    if (!node.common)
      node.common = child.common;
    else if (child.common)
      llvm::erase_if(*node.common, [&](Value v) {
        return !llvm::is_contained(*child.common, v);
      });
  }
  if (node.children.empty() || (node.launch && !node.common))
    return std::nullopt;
  if (!node.launch) {
    node.iname = cast<LoopOp>(op).getIname();
    if (!node.common)
      (node.common = loopsAround(op))->push_back(node.iname);
  }
  return node;
}

std::vector<Node> readSchedule(KernelOp kernel,
                               std::optional<Speculation> &speculation) {
  Reader reader = {speculation, {}};
  for (DomainOp domain : kernel.getOps<DomainOp>())
    reader.dataBounds.insert_range(domain.getParameters());
  return reader.readChildren(kernel.getSchedule());
}

void forEachStatement(ArrayRef<Node> nodes,
                      function_ref<void(const Node &)> visit) {
  for (const Node &node : nodes) {
    if (node.instruction)
      visit(node);
    forEachStatement(node.children, visit);
  }
}

} // namespace mlir::loopy
