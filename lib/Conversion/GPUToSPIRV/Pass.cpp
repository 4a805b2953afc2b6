// The pass `--lower-to-spirv`.

#include "LoopyDialect/Conversion/GPUToSPIRV.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Conversion/SPIRVPasses.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_LOWERTOSPIRVPASS
#include "LoopyDialect/Conversion/SPIRVPasses.h.inc"

namespace {

struct LowerToSPIRVPass : impl::LowerToSPIRVPassBase<LowerToSPIRVPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    insertLoweredDialects(registry);
    registry.insert<spirv::SPIRVDialect>();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    SPIRVOptions options;
    if (env == "opencl") {
      options.environment = SPIRVEnvironment::OpenCL;
    } else if (env != "vulkan") {
      Block *body = module.getBody();
      emitError(body->empty() ? module.getLoc() : body->front().getLoc())
          << "option 'env' must be 'vulkan' or 'opencl', not '"
          << env.getValue() << "'";
      return signalPassFailure();
    }
    if (failed(lowerToSPIRV(module, options)))
      signalPassFailure();
  }
};

} // namespace
} // namespace mlir::loopy
