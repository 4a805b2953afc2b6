// Gives device functions a version for small and aligned arrays and short sums,
// which the host chooses at each launch.

#include "LoopyDialect/Conversion/GPUCommon.h"

#include "Alignment.h"
#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Conversion/MatrixMarks.h"
#include "NarrowIndices.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"

namespace mlir::loopy {

/// A second version doubles the compile time. A large function gets one only if
/// it is not mostly arithmetic, which would gain nothing.
static constexpr int64_t maxVersionedOps = 200'000, smallOps = 5'000,
                         maxOpsPerAccess = 50;

static bool isWorthVersions(gpu::GPUFuncOp function) {
  int64_t size = 0, accesses = 0;
  function.walk([&](Operation *op) {
    ++size;
    accesses += llvm::any_of(op->getOperands(), [](Value operand) {
      return isa<BlockArgument>(operand) && isa<MemRefType>(operand.getType());
    });
  });
  return size <=
         std::clamp(accesses * maxOpsPerAccess, smallOps, maxVersionedOps);
}

static Value buildIsMultiple(ImplicitLocOpBuilder &b, Value value,
                             int64_t divisor) {
  if (isa<MemRefType>(value.getType()))
    value = memref::ExtractAlignedPointerAsIndexOp::create(b, value);
  auto constant = [&](int64_t number) -> Value {
    return arith::ConstantOp::create(b,
                                     b.getIntegerAttr(value.getType(), number));
  };
  Value rest = arith::AndIOp::create(b, value, constant(divisor - 1));
  return arith::CmpIOp::create(b, arith::CmpIPredicate::eq, rest, constant(0));
}

static void specialize(gpu::GPUFuncOp function, gpu::LaunchFuncOp launch,
                       SymbolTable &symbols) {
  AccessAlignment alignment(function);
  alignment.shareBases();
  NarrowIndices indices(function, launch);
  // Even a carry that never runs changes how many registers `ptxas` takes.
  SmallVector<arith::CmpIOp> shortSums;
  function.walk([&](arith::CmpIOp isLong) {
    if (std::optional<int64_t> most = getConstantIntValue(isLong.getRhs());
        most && isLong->hasAttr(longSumMark) &&
        isLong.getPredicate() == arith::CmpIPredicate::sgt &&
        succeeded(indices.assumeAtMost(isLong.getLhs(), *most)))
      shortSums.push_back(isLong);
  });
  if (!alignment.getDivisors().empty() || !indices.alwaysFit()) {
    gpu::GPUFuncOp general = function.clone();
    general.setName((function.getName() + "_general").str());
    symbols.insert(general, std::next(function->getIterator()));

    ImplicitLocOpBuilder b(launch.getLoc(), launch);
    Value fits = indices.buildTest(b);
    for (auto [argument, divisor] : alignment.getDivisors())
      fits = arith::AndIOp::create(
          b, fits,
          buildIsMultiple(b, launch.getKernelOperand(argument.getArgNumber()),
                          divisor));
    auto choice = scf::IfOp::create(b, fits, /*withElseRegion=*/true);
    launch->moveBefore(choice.thenYield());
    b.setInsertionPoint(choice.elseYield());
    cast<gpu::LaunchFuncOp>(b.clone(*launch))
        .setKernelAttr(SymbolRefAttr::get(launch.getKernelModuleName(),
                                          FlatSymbolRefAttr::get(general)));
  }
  alignment.annotate();
  indices.narrow();
  for (arith::CmpIOp isLong : shortSums) {
    IRRewriter rewriter(isLong);
    rewriter.replaceOpWithNewOp<arith::ConstantIntOp>(isLong, 0, 1);
  }
}

void specializeLaunches(ModuleOp module) {
  module.getContext()
      ->loadDialect<arith::ArithDialect, memref::MemRefDialect,
                    scf::SCFDialect>();
  SymbolTableCollection symbols;
  for (auto &[function, launches] : findLaunches(module))
    if (launches.size() == 1 && function.getBody().hasOneBlock() &&
        !function->hasAttr(specializedMark) && isWorthVersions(function))
      specialize(function, launches[0],
                 symbols.getSymbolTable(function->getParentOp()));
}

/// Gives the constant in `array[base + constant]` an address computation of its
/// own, so that it stays out of the base's low bits.
static void separateDisplacements(llvm::Module &module) {
  namespace pattern = llvm::PatternMatch;
  for (llvm::Function &function : module)
    for (llvm::Instruction &instruction : llvm::instructions(function)) {
      auto *address = dyn_cast<llvm::GetElementPtrInst>(&instruction);
      llvm::Value *base = nullptr;
      llvm::ConstantInt *constant = nullptr;
      if (!address || address->getNumIndices() != 1 ||
          !pattern::match(address->getOperand(1),
                          pattern::m_Add(pattern::m_Value(base),
                                         pattern::m_ConstantInt(constant))))
        continue;
      // The base alone may lie outside the array.
      address->setNoWrapFlags(llvm::GEPNoWrapFlags::none());
      address->setOperand(
          0, llvm::GetElementPtrInst::Create(address->getSourceElementType(),
                                             address->getPointerOperand(), base,
                                             "", address->getIterator()));
      address->setOperand(1, constant);
    }
}

void mergeAccesses(CodeGenerator &generator) {
  separateDisplacements(generator.getModule());
  generator.runPasses("function(sroa,early-cse<memssa>,infer-address-spaces,"
                      "load-store-vectorizer)");
}

} // namespace mlir::loopy
