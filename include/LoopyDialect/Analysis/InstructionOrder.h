// The partial order that dependencies give a kernel's instructions.

#ifndef LOOPYDIALECT_ANALYSIS_INSTRUCTIONORDER_H
#define LOOPYDIALECT_ANALYSIS_INSTRUCTIONORDER_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "llvm/ADT/BitVector.h"

namespace mlir::loopy {

/// A snapshot of the dependency graph.
class InstructionOrder {
public:
  explicit InstructionOrder(KernelOp kernel);

  /// Whether the dependencies form a cycle, which the verifier forbids. The
  /// instructions on it and after it are then missing from `getSorted`.
  bool hasCycle() const { return cyclic; }

  /// Dependencies first, and otherwise as written.
  ArrayRef<InstructionOp> getSorted() const { return sorted; }

  /// Whether `later` depends on `earlier`, directly or not.
  bool precedes(InstructionOp earlier, InstructionOp later);

private:
  SmallVector<InstructionOp> sorted;
  DenseMap<Operation *, unsigned> positions;
  /// For each position, the earlier ones that it depends on. Filled on demand.
  std::vector<llvm::BitVector> ancestors;
  bool cyclic = false;
};

/// Whether `a` declares `b` to need no synchronization on memory of `space`.
bool declaresNosync(InstructionOp a, InstructionOp b, AddressSpace space);

} // namespace mlir::loopy

#endif
