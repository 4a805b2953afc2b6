// A kernel's instructions, dependencies and loops as a Graphviz graph.

#ifndef LOOPYDIALECT_ANALYSIS_DEPENDENCYGRAPH_H
#define LOOPYDIALECT_ANALYSIS_DEPENDENCYGRAPH_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

/// Writes one `digraph`. An arrow leads from an instruction to one that runs
/// after it, and nested boxes show the inames that instructions are within.
void printDependencyGraph(KernelOp kernel, raw_ostream &os);

} // namespace mlir::loopy

#endif
