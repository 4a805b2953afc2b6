// Turns affine loop nests into kernels.

#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Conversion/ToLoopyPasses.h"
#include "Outline.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_CONVERTAFFINETOLOOPY
#include "LoopyDialect/Conversion/ToLoopyPasses.h.inc"

SmallVector<KernelOp> convertAffineToLoopy(ModuleOp module) {
  Outliner outliner(module);
  for (auto function : module.getOps<func::FuncOp>())
    function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isa<gpu::LaunchOp>(op) || op->hasTrait<OpTrait::SymbolTable>())
        return WalkResult::skip();
      if (!isa<affine::AffineForOp, affine::AffineParallelOp>(op))
        return WalkResult::advance();
      std::optional<Refusal> refusal = outliner.outline(op, "nest");
      if (refusal)
        reportRefusal(op, *refusal);
      return refusal ? WalkResult::advance() : WalkResult::skip();
    });
  return outliner.kernels;
}

namespace {
struct ConvertAffineToLoopyPass
    : impl::ConvertAffineToLoopyBase<ConvertAffineToLoopyPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    insertLoweredDialects(registry);
  }
  void runOnOperation() override { convertAffineToLoopy(getOperation()); }
};
} // namespace

} // namespace mlir::loopy
