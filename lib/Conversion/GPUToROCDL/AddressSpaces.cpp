// Moves arrays to the address spaces that AMD's back end needs.

#include "AddressSpaces.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/AMDGPUAddrSpace.h"

namespace mlir::loopy {

static void moveToPrivateSpace(llvm::AllocaInst &alloca) {
  llvm::IRBuilder<> b(&alloca);
  llvm::AllocaInst *moved =
      b.CreateAlloca(alloca.getAllocatedType(), llvm::AMDGPUAS::PRIVATE_ADDRESS,
                     alloca.getArraySize());
  moved->setAlignment(alloca.getAlign());
  alloca.replaceAllUsesWith(b.CreateAddrSpaceCast(moved, alloca.getType()));
  alloca.eraseFromParent();
}

static void moveToConstantSpace(llvm::GlobalVariable &table) {
  auto *moved = new llvm::GlobalVariable(
      *table.getParent(), table.getValueType(), true, table.getLinkage(),
      table.getInitializer(), "", &table, llvm::GlobalValue::NotThreadLocal,
      llvm::AMDGPUAS::CONSTANT_ADDRESS);
  moved->takeName(&table);
  moved->setAlignment(table.getAlign());
  table.replaceAllUsesWith(
      llvm::ConstantExpr::getAddrSpaceCast(moved, table.getType()));
  table.eraseFromParent();
}

void assignAddressSpaces(llvm::Module &module) {
  for (llvm::GlobalVariable &global :
       llvm::make_early_inc_range(module.globals()))
    if (global.getAddressSpace() == 0 && global.isConstant() &&
        global.hasInitializer())
      moveToConstantSpace(global);
  for (llvm::Function &function : module)
    for (llvm::Instruction &instruction :
         llvm::make_early_inc_range(llvm::instructions(function)))
      if (auto *alloca = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
          alloca && alloca->getAddressSpace() == 0)
        moveToPrivateSpace(*alloca);
}

} // namespace mlir::loopy
