// Widens a check of bounds, which nearly always passes in all lanes.

#include "Widener.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy {

void Widener::widenCheck(scf::IfOp check) {
  // This builds the first branch twice.
  int64_t left = 256;
  if (check.getThenRegion()
          .walk([&](Operation *) { return WalkResult(success(--left > 0)); })
          .wasInterrupted())
    return widenVaryingIf(check);
  Type bit = b.getI1Type();
  Value yes = integer(bit, -1);
  Value allPass = vector::ReductionOp::create(
      b, vector::CombiningKind::AND,
      whereActive(vectorOf(check.getCondition()), splat(yes)));
  charge(1, 2);
  auto vectorsOf = [&](ValueRange sources) {
    return llvm::map_to_vector(sources, [&](Value v) { return vectorOf(v); });
  };
  SmallVector<Value> results = choose(
      LLVM::ExpectOp::create(b, allPass, yes),
      [&] {
        widenBlock(*check.thenBlock());
        return vectorsOf(check.thenYield().getOperands());
      },
      [&] {
        llvm::SaveAndRestore scalar(scalarWeight, 0.0),
            vector(vectorWeight, 0.0);
        widenVaryingIf(check);
        return vectorsOf(check.getResults());
      });
  for (auto [source, result] : llvm::zip(check.getResults(), results))
    values[source] = Lanes::varying(result);
}

} // namespace mlir::loopy
