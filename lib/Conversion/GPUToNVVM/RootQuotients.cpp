// The hardware only estimates roots and reciprocals. The assembler refines each
// estimate, and branches around that for operands near the ends of the range.
// In `a / sqrt(x)` the two branches cost as much as both refinements.

#include "RootQuotients.h"

#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

namespace mlir::loopy {

namespace Intrinsic = llvm::Intrinsic;

/// From these on, no residual below is too small to be exact.
static constexpr double leastRadicand = 0x1p-100, leastDividend = 0x1p-50;

static bool isRootQuotient(llvm::Instruction &instruction) {
  if (instruction.getOpcode() != llvm::Instruction::FDiv ||
      !instruction.getType()->isFloatTy() || instruction.hasApproxFunc())
    return false;
  auto *root = llvm::dyn_cast<llvm::IntrinsicInst>(instruction.getOperand(1));
  return root && root->getIntrinsicID() == Intrinsic::sqrt &&
         root->hasOneUse() && root->getParent() == instruction.getParent();
}

static void expand(llvm::Instruction *exact) {
  auto *exactRoot = llvm::cast<llvm::Instruction>(exact->getOperand(1));
  llvm::Value *a = exact->getOperand(0), *x = exactRoot->getOperand(0);
  llvm::IRBuilder<> b(exact);
  auto real = [&](double value) {
    return llvm::ConstantFP::get(b.getFloatTy(), value);
  };
  auto residual = [&](llvm::Value *goal, llvm::Value *first,
                      llvm::Value *second) {
    return b.CreateFMA(b.CreateFNeg(first), second, goal);
  };
  auto magnitude = [&](llvm::Value *value) {
    return b.CreateUnaryIntrinsic(Intrinsic::fabs, value);
  };

  llvm::Value *inverse =
      b.CreateIntrinsic(Intrinsic::nvvm_rsqrt_approx_ftz_f, x);
  llvm::Value *root = b.CreateFMul(x, inverse);
  root = b.CreateFMA(residual(x, root, root), b.CreateFMul(inverse, real(0.5)),
                     root);
  inverse = b.CreateIntrinsic(Intrinsic::nvvm_rcp_approx_ftz_f, root);
  inverse = b.CreateFMA(inverse, residual(real(1), root, inverse), inverse);
  llvm::Value *quotient = b.CreateFMul(a, inverse);
  quotient = b.CreateFMA(inverse, residual(a, root, quotient), quotient);

  // An operand that is not finite, and an overflow, show in the quotient.
  llvm::Value *isSpecial =
      b.CreateOr({b.CreateFCmpULT(x, real(leastRadicand)),
                  b.CreateFCmpULT(magnitude(a), real(leastDividend)),
                  b.CreateFCmpUGE(magnitude(quotient), real(0x1p126))});
  llvm::BasicBlock *usual = exact->getParent();
  llvm::Instruction *rare = llvm::SplitBlockAndInsertIfThen(
      isSpecial, exact, /*Unreachable=*/false,
      llvm::MDBuilder(b.getContext()).createUnlikelyBranchWeights());
  b.SetInsertPoint(exact);
  llvm::PHINode *result = b.CreatePHI(b.getFloatTy(), 2);
  exact->replaceAllUsesWith(result);
  result->addIncoming(quotient, usual);
  result->addIncoming(exact, rare->getParent());
  exactRoot->moveBefore(rare->getIterator());
  exact->moveBefore(rare->getIterator());
}

static SmallVector<llvm::Instruction *>
findRootQuotients(llvm::Module &module) {
  SmallVector<llvm::Instruction *> quotients;
  for (llvm::Function &function : module)
    for (llvm::Instruction &instruction : llvm::instructions(function))
      if (isRootQuotient(instruction))
        quotients.push_back(&instruction);
  return quotients;
}

void expandRootQuotients(CodeGenerator &generator) {
  if (findRootQuotients(generator.getModule()).empty())
    return;
  // The code generator would not merge accesses across the new branches.
  generator.runPasses("function(infer-address-spaces,load-store-vectorizer)");
  llvm::for_each(findRootQuotients(generator.getModule()), expand);
}

} // namespace mlir::loopy
