// Mixes values with the zero of an `llvm.annotation`, which only the last stage
// removes.

#include "OpaqueValues.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::loopy {

static constexpr unsigned maxPlainLevels = 10, visibleLevels = 3;
static constexpr size_t maxComparisons = 1024, comparisonsPerCopy = 128;

/// Gives `uses` a copy of the integer `value` of which LLVM knows nothing.
static void hide(Value value, ArrayRef<OpOperand *> uses) {
  ImplicitLocOpBuilder b(value.getLoc(), value.getContext());
  b.setInsertionPointAfterValue(value);
  Type type = value.getType().isIndex() ? b.getI64Type() : value.getType();
  Value none =
      LLVM::ZeroOp::create(b, LLVM::LLVMPointerType::get(b.getContext()));
  Value line = arith::ConstantIntOp::create(b, 0, 32);
  // The analysis of counters looks through an annotation, but not into a xor.
  Value zero = LLVM::Annotation::create(
      b, type, arith::ConstantIntOp::create(b, type, 0), none, none, line);
  if (value.getType().isIndex())
    zero = arith::IndexCastOp::create(b, value.getType(), zero);
  Value copy = arith::XOrIOp::create(b, value, zero);
  for (OpOperand *use : uses)
    use->set(copy);
}

void hideOuterCounters(Operation *module) {
  auto varies = [](scf::ForOp loop) { return !loop.getStaticTripCount(); };
  // The most loops of varying length that nest in each loop, itself included.
  DenseMap<Operation *, unsigned> levels;
  SmallVector<scf::ForOp> loops;
  module->walk([&](scf::ForOp loop) {
    unsigned own = levels[loop] += varies(loop);
    if (auto outer = loop->getParentOfType<scf::ForOp>())
      levels[outer] = std::max(levels[outer], own);
    if (varies(loop) && own > visibleLevels)
      loops.push_back(loop);
  });
  for (scf::ForOp loop : loops) {
    scf::ForOp root = loop;
    while (auto outer = root->getParentOfType<scf::ForOp>())
      root = outer;
    if (levels[root] <= maxPlainLevels)
      continue;
    Value counter = loop.getInductionVar();
    hide(counter, llvm::to_vector(llvm::make_pointer_range(counter.getUses())));
    hide(loop.getUpperBound(), &loop.getUpperBoundMutable());
  }
}

using Comparisons = llvm::MapVector<Value, SmallVector<OpOperand *, 1>>;

/// The values that are compared with constants too often.
static Comparisons findCrowded(Operation *module) {
  Comparisons comparisons;
  module->walk([&](arith::CmpIOp op) {
    if (op.getLhs().getType().isIntOrIndex())
      for (unsigned side : {0, 1})
        if (matchPattern(op->getOperand(1 - side), m_Constant()) &&
            !matchPattern(op->getOperand(side), m_Constant()))
          comparisons[op->getOperand(side)].push_back(&op->getOpOperand(side));
  });
  comparisons.remove_if(
      [](auto &entry) { return entry.second.size() <= maxComparisons; });
  return comparisons;
}

void splitComparedValues(Operation *module) {
  if (findCrowded(module).empty())
    return;
  // Each `elif` repeats the tests before it.
  IRRewriter rewriter(module->getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, module);
  for (auto &[value, uses] : findCrowded(module))
    for (size_t first = 0; first < uses.size(); first += comparisonsPerCopy)
      hide(value,
           ArrayRef(uses).drop_front(first).take_front(comparisonsPerCopy));
}

} // namespace mlir::loopy
