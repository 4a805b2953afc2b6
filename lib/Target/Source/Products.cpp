// Keeps compilers from fusing a product with a sum that it is no term of.

#include "Products.h"

#include "LoopyDialect/Conversion/Lowering.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace mlir::loopy::source {

/// Whether a product without `contract` is added to anything, on whatever way.
static bool addsRoundedProduct(ModuleOp module) {
  // The products, their copies, and the arrays that hold one.
  SetVector<Value> reached;
  module.walk([&](arith::MulFOp product) {
    if (!mayFuse(product))
      reached.insert(product);
  });
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    for (Operation *user : value.getUsers()) {
      if (isa<arith::AddFOp, arith::SubFOp, memref::AtomicRMWOp>(user))
        return true;
      if (isa<memref::StoreOp, vector::StoreOp>(user))
        reached.insert(user->getOperand(1));
      else if (isa<scf::YieldOp>(user))
        reached.insert_range(user->getParentOp()->getResults());
      else if (isa<arith::NegFOp, arith::SelectOp, memref::LoadOp>(user) ||
               isa<vector::VectorDialect>(user->getDialect()))
        reached.insert_range(user->getResults());
    }
  }
  return false;
}

void keepProductsRounded(ModuleOp module, Language &language) {
  if (!addsRoundedProduct(module))
    return;
  language.roundProducts();
  if (!language.is(SourceLanguage::OpenCL) && !language.is(SourceLanguage::HIP))
    return;
  module.getContext()->loadDialect<math::MathDialect>();
  RewritePatternSet patterns(module.getContext());
  populateUpliftToFMAPatterns(patterns);
  walkAndApplyPatterns(module, std::move(patterns));
}

} // namespace mlir::loopy::source
