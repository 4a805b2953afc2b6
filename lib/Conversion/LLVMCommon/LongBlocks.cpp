// Keeps LLVM's code generator linear in the length of a basic block.

#include "LongBlocks.h"
#include "llvm/IR/Module.h"

#include "llvm/IR/IRBuilder.h"

namespace mlir::loopy {

static constexpr size_t maxBlock = 4000, pieceLength = 250;

namespace {

class BlockCutter {
public:
  explicit BlockCutter(llvm::BasicBlock &block)
      : block(block), entry(block.getParent()->getEntryBlock()) {}

  void run() {
    findPieces();
    freedBy.resize(starts.size());
    size_t done = 0;
    for (llvm::Instruction *instruction : instructions) {
      for (; done < pieceOf[instruction]; ++done)
        for (llvm::AllocaInst *slot : freedBy[done])
          freeSlots[slot->getAllocatedType()].push_back(slot);
      passThroughStack(instruction);
    }
    // From the end, so that each instruction moves once. The code generator
    // does not merge a block whose address is taken.
    for (llvm::Instruction *start : llvm::reverse(llvm::drop_begin(starts)))
      llvm::BlockAddress::get(block.splitBasicBlock(start));
  }

private:
  void findPieces() {
    size_t length = pieceLength;
    for (llvm::Instruction &instruction :
         llvm::make_range(block.getFirstNonPHIOrDbgOrAlloca(), block.end())) {
      // A product stays with the sum that it is fused with.
      if (length++ >= pieceLength &&
          (starts.empty() || length > 2 * pieceLength ||
           instructions.back()->getOpcode() != llvm::Instruction::FMul)) {
        starts.push_back(&instruction);
        length = 0;
      }
      instructions.push_back(&instruction);
      pieceOf[&instruction] = starts.size() - 1;
    }
  }

  llvm::AllocaInst *takeSlot(llvm::Type *type) {
    if (auto &slots = freeSlots[type]; !slots.empty())
      return slots.pop_back_val();
    return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
  }

  void passThroughStack(llvm::Instruction *value) {
    size_t own = pieceOf[value], last = own;
    llvm::SmallVector<llvm::Use *> farUses;
    for (llvm::Use &use : value->uses()) {
      if (size_t piece = pieceOf.lookup(use.getUser()); piece > own + 1) {
        farUses.push_back(&use);
        last = std::max(last, piece);
      }
    }
    if (farUses.empty() || !value->getType()->isSized())
      return;
    llvm::AllocaInst *slot = takeSlot(value->getType());
    freedBy[last].push_back(slot);
    llvm::IRBuilder<> builder(value->getNextNode());
    builder.CreateStore(value, slot);
    for (llvm::Use *use : farUses) {
      auto *user = llvm::cast<llvm::Instruction>(use->getUser());
      builder.SetInsertPoint(user);
      use->set(builder.CreateLoad(value->getType(), slot));
    }
  }

  llvm::BasicBlock &block, &entry;
  std::vector<llvm::Instruction *> instructions, starts;
  llvm::DenseMap<llvm::User *, size_t> pieceOf;
  /// The slots that each piece is the last to read, and those that are free.
  std::vector<llvm::SmallVector<llvm::AllocaInst *>> freedBy;
  llvm::DenseMap<llvm::Type *, llvm::SmallVector<llvm::AllocaInst *>> freeSlots;
};

} // namespace

void cutLongBlocks(llvm::Function &function) {
  llvm::SmallVector<llvm::BasicBlock *> blocks;
  for (llvm::BasicBlock &block : function)
    // An array on the stack has a fixed place only in the first block.
    if (block.size() > maxBlock &&
        std::none_of(block.getFirstNonPHIOrDbgOrAlloca(), block.end(),
                     llvm::IsaPred<llvm::AllocaInst>))
      blocks.push_back(&block);
  for (llvm::BasicBlock *block : blocks)
    BlockCutter(*block).run();
}

bool hasCutBlocks(const llvm::Module &module) {
  return llvm::any_of(module, [](const llvm::Function &function) {
    return llvm::any_of(function,
                        std::mem_fn(&llvm::BasicBlock::hasAddressTaken));
  });
}

} // namespace mlir::loopy
