// --print-dependency-graph.

#include "LoopyDialect/Analysis/DependencyGraph.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/ReportPasses.h"
#include "StandardOutput.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_PRINTDEPENDENCYGRAPH
#include "LoopyDialect/Transforms/ReportPasses.h.inc"

namespace {
class PrintDependencyGraphPass
    : public NestablePass<
          impl::PrintDependencyGraphBase<PrintDependencyGraphPass>> {
public:
  using NestablePass::NestablePass;

private:
  LogicalResult transformModule(ModuleOp module) override {
    markAllAnalysesPreserved();
    auto kernels = chooseKernels(module, kernel, [](KernelOp) { return true; });
    if (failed(kernels))
      return failure();
    for (KernelOp op : *kernels)
      printWhole([&](raw_ostream &os) { printDependencyGraph(op, os); });
    return success();
  }
};
} // namespace

} // namespace mlir::loopy
