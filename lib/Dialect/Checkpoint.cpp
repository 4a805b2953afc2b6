// Brings a kernel back to an earlier state, with its handles.

#include "LoopyDialect/Dialect/Checkpoint.h"

namespace mlir::loopy {

/// The checkpoints of this thread with their kernels, oldest first.
static thread_local SmallVector<std::pair<Operation *, Checkpoint *>, 0> open;

static Checkpoint *findOldest(Operation *kernel) {
  for (auto [owner, checkpoint] : open)
    if (owner == kernel)
      return checkpoint;
  return nullptr;
}

Checkpoint::Checkpoint(KernelOp kernel)
    : kernel(kernel), copy(kernel.clone()),
      originals(llvm::make_pointer_range(*kernel.getBody())) {
  open.emplace_back(kernel, this);
}

Checkpoint::~Checkpoint() {
  llvm::erase_if(open, [&](auto &entry) { return entry.second == this; });
}

void eraseDeclaration(Operation *op) {
  Checkpoint *keeper = findOldest(op->getParentOp());
  if (!keeper)
    return op->erase();
  op->dropAllReferences();
  op->moveBefore(&keeper->erased, keeper->erased.end());
}

static void copyAttributes(Operation *from, Operation *to) {
  to->setLoc(from->getLoc());
  to->setDiscardableAttrs(from->getDiscardableAttrDictionary());
  to->copyProperties(from->getPropertiesStorage());
}

void Checkpoint::restore() {
  Block *body = kernel.getBody(), *former = copy->getBody();
  Block &graveyard = findOldest(kernel)->erased;
  body->dropAllReferences();
  graveyard.getOperations().splice(graveyard.end(), body->getOperations());
  DenseSet<Operation *> alive(llvm::from_range,
                              llvm::make_pointer_range(graveyard));
  for (Operation *original : originals) {
    Operation *op = &former->front();
    if (!alive.contains(original) || original->getName() != op->getName() ||
        op->hasTrait<OpTrait::ConstantLike>()) {
      op->moveBefore(body, body->end());
      continue;
    }
    copyAttributes(op, original);
    original->setOperands(op->getOperands());
    for (auto [own, saved] :
         llvm::zip(original->getRegions(), op->getRegions()))
      own.takeBody(saved);
    original->moveBefore(body, body->end());
    op->replaceAllUsesWith(original);
    op->erase();
  }
  copyAttributes(*copy, kernel);
  copy = kernel.clone();
  originals = llvm::to_vector<0>(llvm::make_pointer_range(*body));
}

} // namespace mlir::loopy
