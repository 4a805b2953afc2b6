// Brings a kernel back to an earlier state, with its handles.

#ifndef LOOPYDIALECT_DIALECT_CHECKPOINT_H
#define LOOPYDIALECT_DIALECT_CHECKPOINT_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/IR/OwningOpRef.h"

namespace mlir::loopy {

/// Remembers a kernel as it is now, at the cost of one copy. Checkpoints of one
/// kernel nest, and belong to the thread that made them.
class Checkpoint {
public:
  explicit Checkpoint(KernelOp kernel);
  Checkpoint(const Checkpoint &) = delete;
  Checkpoint &operator=(const Checkpoint &) = delete;
  ~Checkpoint();

  /// The kernel as it was. It stands in no module.
  KernelOp getCopy() { return *copy; }

  /// Gives the kernel its former contents. Each op that stood directly in
  /// it is the same op again, unless it was erased by other means than
  /// `eraseDeclaration`. The ops of expressions are new.
  void restore();

private:
  friend void eraseDeclaration(Operation *op);

  KernelOp kernel;
  OwningOpRef<KernelOp> copy;
  /// The op that each op of `copy` was made from, in order.
  SmallVector<Operation *, 0> originals;
  /// Erased ops. The oldest checkpoint of a kernel holds them for all.
  Block erased;
};

/// Erases an op that stands directly in a kernel, so that a checkpoint can
/// bring it back.
void eraseDeclaration(Operation *op);

} // namespace mlir::loopy

#endif
