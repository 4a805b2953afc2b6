// Verifies the module between passes without revisiting every expression.

#include "LoopyDialect/Dialect/Loopy.h"
#include "LoopyDialect/Tools/Driver.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::loopy {

static LogicalResult verifyOutline(KernelOp kernel) {
  for (Operation &op : *kernel.getBody())
    if (failed(op.getName().verifyInvariants(&op)) ||
        failed(op.getName().verifyRegionInvariants(&op)))
      return failure();
  return kernel.verifyRegions();
}

namespace {

struct OutlineVerifier : PassInstrumentation {
  void runAfterPass(Pass *pass, Operation *op) override {
    auto module = dyn_cast<ModuleOp>(op);
    if (!module)
      return;
    auto isSound = [](KernelOp kernel) {
      return succeeded(verifyOutline(kernel));
    };
    if (llvm::all_of(module.getOps(), llvm::IsaPred<KernelOp>)
            ? !llvm::all_of(module.getOps<KernelOp>(), isSound)
            : failed(verify(module)))
      signalPassFailure(pass);
  }
};

} // namespace

void verifyOutlinesBetweenPasses(PassManager &passes) {
  passes.enableVerifier(false);
  passes.addInstrumentation(std::make_unique<OutlineVerifier>());
}

} // namespace mlir::loopy
