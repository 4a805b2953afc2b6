// Builds the loop tree. The inames of the instructions fix the nesting, and a
// list scheduler orders the children of each loop; nothing is searched.

#include "LoopyDialect/Dialect/Names.h"
#include "Stages.h"

#include <deque>
#include <set>

namespace mlir::loopy {
namespace {

/// An instruction, a loop, or the root, which is neither.
struct Node {
  InstructionOp instruction;
  Value iname;
  Node *parent = nullptr;
  unsigned depth = 0;
  /// The position among its siblings as written.
  unsigned position = 0;
  int64_t priority = INT64_MIN;
  bool holdsGlobalBarrier = false, writesGlobal = false;
  SmallVector<Attribute, 0> groups, conflicts;
  SmallVector<Node *, 0> children, successors;
  unsigned waiting = 0;
};

class TreeBuilder {
public:
  TreeBuilder(KernelSets &sets, LoopNesting &nesting)
      : kernel(sets.getKernel()), nesting(nesting),
        root(&nodes.emplace_back()) {}

  FailureOr<ScheduleOp> build();

private:
  Node *addChild(Node *parent);
  LogicalResult place(InstructionOp instruction);
  void addEdge(Node *from, Node *to);
  LogicalResult sortChildren(Node *parent);
  void emit(OpBuilder &builder, Node *parent, bool onHost);

  KernelOp kernel;
  LoopNesting &nesting;
  std::deque<Node> nodes;
  Node *root;
  /// The node of each instruction and sequential iname.
  DenseMap<Value, Node *> placed;
};

} // namespace

Node *TreeBuilder::addChild(Node *parent) {
  Node *child = &nodes.emplace_back();
  child->parent = parent;
  child->depth = parent->depth + 1;
  child->position = parent->children.size();
  parent->children.push_back(child);
  return child;
}

static LogicalResult reportTangle(InstructionOp instruction, Value a, Value b) {
  InFlightDiagnostic error = emitError(instruction.getLoc());
  error << "the loops " << quotedNames({a, b})
        << " cannot be nested: some instructions are within both, and others "
           "within only one";
  error.attachNote() << "give instruction '" << instruction.getName()
                     << "' loops of its own with --duplicate-inames or 'dup='";
  return error;
}

LogicalResult TreeBuilder::place(InstructionOp instruction) {
  Node *loop = root;
  SmallVector<Value> known, fresh;
  for (Value iname : instruction.getWithin()) {
    if (!asIname(iname).isSequential())
      continue;
    Node *node = placed.lookup(iname);
    (node ? known : fresh).push_back(iname);
    if (node && node->depth > loop->depth)
      loop = node;
  }
  for (Node *outer = loop; outer != root; outer = outer->parent) {
    if (!instruction.isWithin(outer->iname))
      return reportTangle(instruction, outer->iname, loop->iname);
    llvm::erase(known, outer->iname);
  }
  if (!known.empty())
    return reportTangle(instruction, known.front(), loop->iname);

  for (Value iname : nesting.sort(fresh)) {
    for (Node *outer = loop; outer != root; outer = outer->parent)
      if (nesting.isPrioritized(iname, outer->iname))
        emitWarning(instruction.getLoc())
            << "'" << nameOf(iname) << "' has priority over '"
            << nameOf(outer->iname)
            << "', but goes inside it, because fewer instructions are within "
               "it";
    loop = placed[iname] = addChild(loop);
    loop->iname = iname;
  }

  Node *leaf = placed[instruction] = addChild(loop);
  leaf->instruction = instruction;
  BarrierOp barrier = instruction.getBarrier();
  bool writesGlobal =
      llvm::any_of(writtenVariables(instruction), [](Value variable) {
        return asVariable(variable).getEffectiveSpace() == AddressSpace::Global;
      });
  for (Node *node = leaf; node != root; node = node->parent) {
    node->priority =
        std::max<int64_t>(node->priority, instruction.getPriority());
    node->holdsGlobalBarrier |= barrier && barrier.isGlobal();
    node->writesGlobal |= writesGlobal;
    if (instruction.getGroups())
      llvm::append_range(node->groups, *instruction.getGroups());
    if (instruction.getConflicts())
      llvm::append_range(node->conflicts, *instruction.getConflicts());
  }
  return success();
}

/// Orders the ancestors of two leaves that are siblings.
void TreeBuilder::addEdge(Node *from, Node *to) {
  while (from->parent != to->parent) {
    Node *&deeper = from->depth > to->depth ? from : to;
    deeper = deeper->parent;
  }
  if (from->successors.empty() || from->successors.back() != to) {
    from->successors.push_back(to);
    ++to->waiting;
  }
}

static Value handleOf(Node *node) {
  return node->iname ? node->iname : node->instruction.getResult();
}

/// Reports a cycle among the children of `parent` that are still waiting.
static LogicalResult reportReentry(Node *parent) {
  DenseMap<Node *, Node *> predecessors;
  Node *node = nullptr;
  for (Node *child : parent->children)
    if (child->waiting)
      for (Node *next : child->successors)
        predecessors[node = next] = child;
  for (DenseSet<Node *> seen; seen.insert(node).second;)
    node = predecessors[node];
  for (size_t steps = predecessors.size(); !node->iname && steps; --steps)
    node = predecessors[node];
  Node *outside = predecessors[node];
  if (!node->iname)
    return emitError(node->instruction.getLoc())
           << "instruction '" << node->instruction.getName()
           << "' and the bounds of its loops depend on each other";
  InFlightDiagnostic error = emitError(handleOf(outside).getLoc());
  error << "the loop '" << nameOf(node->iname)
        << "' would have to be entered twice: "
        << (outside->iname ? "the loop '" : "instruction '")
        << nameOf(handleOf(outside))
        << "' is outside it, but must run after one part of it and before "
           "another";
  error.attachNote()
      << "give one part its own loop with --duplicate-inames or 'dup='";
  return error;
}

/// Moves what only fills temporaries of a launch into the launch that first
/// needs them.
static void sinkIntoLaunches(SmallVectorImpl<Node *> &order) {
  // Launches get even numbers, and the barriers between them odd ones.
  DenseMap<Node *, unsigned> stages;
  unsigned stage = 0;
  for (Node *node : order) {
    stages[node] = stage + node->holdsGlobalBarrier;
    stage += 2 * node->holdsGlobalBarrier;
  }
  if (!stage)
    return;
  for (Node *node : llvm::reverse(order)) {
    if (node->holdsGlobalBarrier || node->writesGlobal ||
        node->successors.empty() || !node->groups.empty() ||
        !node->conflicts.empty())
      continue;
    unsigned first = stage;
    for (Node *next : node->successors)
      first = std::min(first, stages[next] & ~1u);
    stages[node] = first;
  }
  llvm::stable_sort(order,
                    [&](Node *a, Node *b) { return stages[a] < stages[b]; });
}

LogicalResult TreeBuilder::sortChildren(Node *parent) {
  auto comesFirst = [](Node *a, Node *b) {
    return std::pair(b->priority, a->position) <
           std::pair(a->priority, b->position);
  };
  std::set<Node *, decltype(comesFirst)> ready(comesFirst);
  DenseMap<Attribute, unsigned> unfinished;
  DenseSet<Attribute> started;
  for (Node *child : parent->children) {
    if (!child->waiting)
      ready.insert(child);
    for (Attribute group : child->groups)
      ++unfinished[group];
  }
  auto isFree = [&](Node *node) {
    return llvm::none_of(node->conflicts, [&](Attribute group) {
      return started.contains(group) && unfinished[group] &&
             !llvm::is_contained(node->groups, group);
    });
  };

  SmallVector<Node *, 0> order;
  while (!ready.empty()) {
    auto chosen = llvm::find_if(ready, isFree);
    if (chosen == ready.end())
      return emitError(handleOf(*ready.begin()).getLoc())
             << "'" << nameOf(handleOf(*ready.begin()))
             << "' must run inside an instruction group that it conflicts with";
    Node *node = order.emplace_back(*chosen);
    ready.erase(chosen);
    for (Attribute group : node->groups) {
      started.insert(group);
      --unfinished[group];
    }
    for (Node *next : node->successors)
      if (--next->waiting == 0)
        ready.insert(next);
  }
  if (order.size() < parent->children.size())
    return reportReentry(parent);
  sinkIntoLaunches(order);
  parent->children = order;
  return success();
}

void TreeBuilder::emit(OpBuilder &builder, Node *parent, bool onHost) {
  Block *outer = builder.getInsertionBlock();
  for (Node *child : parent->children) {
    Location loc = handleOf(child).getLoc();
    if (child->holdsGlobalBarrier)
      builder.setInsertionPointToEnd(outer);
    else if (onHost && builder.getInsertionBlock() == outer)
      builder.setInsertionPointToEnd(LaunchOp::create(builder, loc).getBody());
    if (child->instruction) {
      RunOp::create(builder, loc, child->instruction);
      continue;
    }
    auto inner = OpBuilder::atBlockEnd(
        LoopOp::create(builder, loc, child->iname).getBody());
    emit(inner, child, child->holdsGlobalBarrier);
  }
}

FailureOr<ScheduleOp> TreeBuilder::build() {
  for (InstructionOp instruction : kernel.getOps<InstructionOp>())
    if (failed(place(instruction)))
      return failure();
  for (InstructionOp instruction : kernel.getOps<InstructionOp>())
    for (Value earlier : instruction.getAfter())
      addEdge(placed[earlier], placed[instruction]);
  for (Node &node : nodes)
    if (!node.instruction && failed(sortChildren(&node)))
      return failure();

  auto builder = OpBuilder::atBlockEnd(kernel.getBody());
  auto schedule = ScheduleOp::create(builder, kernel.getLoc());
  builder.setInsertionPointToEnd(schedule.getBody());
  emit(builder, root, /*onHost=*/true);
  return schedule;
}

FailureOr<ScheduleOp> buildLoopTree(KernelSets &sets, LoopNesting &nesting) {
  return TreeBuilder(sets, nesting).build();
}

} // namespace mlir::loopy
