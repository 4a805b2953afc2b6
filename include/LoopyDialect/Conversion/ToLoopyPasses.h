// Turns upstream loops into kernels. ToLoopyPasses.td describes each pass.

#ifndef LOOPYDIALECT_CONVERSION_TOLOOPYPASSES_H
#define LOOPYDIALECT_CONVERSION_TOLOOPYPASSES_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

struct LinalgConversion {
  /// If false, each op of linalg is a kernel, and nothing else is converted.
  bool formsChains = true;
  /// Chooses among the ops that go through an array. By default all are taken.
  std::function<bool(Operation *)> filter;
};

/// Each does what the pass of its name does, and returns the new kernels.
SmallVector<KernelOp> convertLinalgToLoopy(ModuleOp module,
                                           const LinalgConversion &how = {});
SmallVector<KernelOp> convertAffineToLoopy(ModuleOp module);

/// Makes a kernel of each public function, with the arguments `arg0`, ..., then
/// `result0`, ..., and then one for each size that is left open. It holds the
/// kernels that the function invokes. All functions and private kernels go. A
/// module that is lowered already stays as it is.
LogicalResult exportFunctions(ModuleOp module);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Conversion/ToLoopyPasses.h.inc"

} // namespace mlir::loopy

#endif
