// The passes that check kernels and lower them to upstream dialects.

#include "LoopyDialect/Conversion/LoweringPasses.h"
#include "../CodeGen/Plan.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/Prepare.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_CHECKKERNEL
#define GEN_PASS_DEF_LOWERTOSCF
#define GEN_PASS_DEF_LOWERTOOPENMP
#define GEN_PASS_DEF_LOWERTOGPU
#include "LoopyDialect/Conversion/LoweringPasses.h.inc"

namespace {

struct CheckKernelPass : ModulePass<impl::CheckKernelBase<CheckKernelPass>> {
  using ModulePass::ModulePass;
  LogicalResult transformModule(ModuleOp module) override {
    markAllAnalysesPreserved();
    auto kernels = chooseKernels(module, kernel, [](KernelOp) { return true; });
    return success(succeeded(kernels) &&
                   llvm::all_of(*kernels, [](KernelOp op) {
                     return op.getFunction() || succeeded(checkKernel(op));
                   }));
  }
};

template <typename Base>
struct LoweringPass : ModulePass<Base> {
  using ModulePass<Base>::ModulePass;
  void getDependentDialects(DialectRegistry &registry) const override {
    insertLoweredDialects(registry);
  }
};

struct LowerToSCFPass : LoweringPass<impl::LowerToSCFBase<LowerToSCFPass>> {
  LogicalResult transformModule(ModuleOp module) override {
    return lowerToSCF(module);
  }
};

struct LowerToOpenMPPass
    : LoweringPass<impl::LowerToOpenMPBase<LowerToOpenMPPass>> {
  LogicalResult transformModule(ModuleOp module) override {
    return lowerToOpenMP(module);
  }
};

struct LowerToGPUPass : LoweringPass<impl::LowerToGPUBase<LowerToGPUPass>> {
  using LoweringPass::LoweringPass;
  LogicalResult transformModule(ModuleOp module) override {
    GpuLoweringOptions options = {subgroupSize};
    options.keepsAssertions = true;
    options.matrixChip = matrixUnits;
    return lowerToGPU(module, options);
  }
};

} // namespace
} // namespace mlir::loopy
