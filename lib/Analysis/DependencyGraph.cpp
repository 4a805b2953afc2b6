// A kernel's instructions, dependencies and loops as a Graphviz graph.

#include "LoopyDialect/Analysis/DependencyGraph.h"
#include "LoopyDialect/Analysis/Accesses.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy {

static std::string quote(StringRef text) {
  std::string quoted = "\"";
  for (char c : text) {
    if (c == '"' || c == '\\' || c == '\n')
      quoted += '\\';
    quoted += c == '\n' ? 'n' : c;
  }
  return quoted + '"';
}

static std::string describeIname(Value iname) {
  TagAttr tag = asIname(iname).getTagAttr();
  return nameOf(iname).str() + (tag ? " (" + tag.str() + ")" : "");
}

/// The id, what the instruction writes, and the loops inside it.
static std::string describeInstruction(InstructionOp instruction) {
  std::string label = instruction.getName().str();
  if (BarrierOp barrier = instruction.getBarrier())
    label += "\n" + stringifyScope(barrier.getScope()).str() + " barrier";
  if (SetVector<Value> written = writtenVariables(instruction);
      !written.empty())
    label += "\nwrites " + llvm::join(llvm::map_range(written, nameOf), ", ");
  SetVector<Value> reduced;
  instruction.walk<WalkOrder::PreOrder>(
      [&](ReduceOp reduce) { reduced.insert_range(reduce.getInames()); });
  if (!reduced.empty())
    label += "\nreduces over " +
             llvm::join(llvm::map_to_vector(reduced, describeIname), ", ");
  return label;
}

namespace {
/// An instruction and its inames, outermost first.
struct Node {
  InstructionOp instruction;
  SmallVector<Value> inames;
};
} // namespace

/// Prints nodes that share their first `depth` inames.
static void printNest(ArrayRef<const Node *> nodes, unsigned depth,
                      unsigned &numBoxes, raw_ostream &os) {
  unsigned indent = 2 * depth + 2;
  llvm::MapVector<Value, SmallVector<const Node *>> loops;
  for (const Node *node : nodes) {
    InstructionOp instruction = node->instruction;
    if (node->inames.size() > depth)
      loops[node->inames[depth]].push_back(node);
    else
      os.indent(indent) << quote(instruction.getName())
                        << " [label=" << quote(describeInstruction(instruction))
                        << "];\n";
  }
  for (const auto &[iname, inside] : loops) {
    os.indent(indent) << "subgraph cluster_" << numBoxes++ << " {\n";
    os.indent(indent + 2) << "label=" << quote(describeIname(iname)) << ";\n";
    printNest(inside, depth + 1, numBoxes, os);
    os.indent(indent) << "}\n";
  }
}

void printDependencyGraph(KernelOp kernel, raw_ostream &os) {
  std::vector<Node> nodes;
  DenseMap<Value, unsigned> numInstructions;
  for (InstructionOp instruction : kernel.getOps<InstructionOp>()) {
    nodes.push_back({instruction, llvm::to_vector(instruction.getWithin())});
    for (Value iname : instruction.getWithin())
      ++numInstructions[iname];
  }
  // The loop that more instructions share is drawn outside.
  for (Node &node : nodes)
    llvm::stable_sort(node.inames, [&](Value a, Value b) {
      return numInstructions[a] > numInstructions[b];
    });

  os << "digraph " << quote(kernel.getSymName()) << " {\n"
     << "  node [shape=box, style=rounded];\n";
  unsigned numBoxes = 0;
  printNest(llvm::to_vector_of<const Node *>(llvm::make_pointer_range(nodes)),
            0, numBoxes, os);
  for (Node &node : nodes)
    for (Value earlier : node.instruction.getAfter())
      os << "  " << quote(nameOf(earlier)) << " -> "
         << quote(node.instruction.getName()) << ";\n";
  os << "}\n";
}

} // namespace mlir::loopy
