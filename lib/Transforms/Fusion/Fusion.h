// The steps of fusing kernels.

#ifndef LOOPY_LIB_TRANSFORMS_FUSION_FUSION_H
#define LOOPY_LIB_TRANSFORMS_FUSION_FUSION_H

#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Transforms/Fusion.h"
#include "llvm/ADT/BitVector.h"

namespace mlir::loopy {

/// The fused kernel starts as copies of all its parts side by side, with
/// clashing names. Each step then merges or renames one kind of op.
class Fusion {
public:
  Fusion(KernelOp fused, ArrayRef<KernelOp> sources);

  LogicalResult mergeArguments();
  void mergeEqualTables();
  /// Keeps one of each temporary that the instructions `ids` write.
  LogicalResult mergeResultsOf(ArrayRef<std::string> ids);
  LogicalResult mergeInames();
  void mergeEqualRules();
  LogicalResult collapse(ArrayRef<std::string> ids);
  void renameApart(ArrayRef<std::string> suffixes);
  /// `sequence` gets the parts in the order in which they would be called.
  LogicalResult addDataFlow(ArrayRef<Fusing::Edge> edges,
                            SmallVector<size_t> &sequence);

  /// Keeps a copy in which each part still has loops of its own.
  void rememberParts();
  /// That copy, as a kernel that runs the parts in `sequence`. `changes` gets
  /// how it pairs with the fused kernel.
  KernelOp buildSequence(ArrayRef<size_t> sequence, Changes &changes);

private:
  struct Part {
    KernelOp source;
    /// By their former ids. A collapsed instruction is in several parts.
    llvm::MapVector<StringAttr, InstructionOp> instructions;
  };

  void mergeConstants();
  LogicalResult mergeIname(InameOp kept, InameOp other);
  SmallVector<InstructionOp> copiesOf(StringRef id);
  /// The name of the kernel that `op` comes from.
  StringRef sourceOf(Operation *op) {
    return parts[origins.lookup(op)].source.getSymName();
  }
  LogicalResult orderConflicts(ArrayRef<llvm::BitVector> follows);
  InFlightDiagnostic refuse(Operation *a, Operation *b);

  KernelOp fused;
  SmallVector<Part> parts;
  /// The part of each variable, iname, rule and instruction.
  DenseMap<Operation *, unsigned> origins;
  OwningOpRef<KernelOp> unfused;
  /// For each op of that copy, its part and the handle that it has become.
  DenseMap<Operation *, unsigned> unfusedOrigins;
  DenseMap<Operation *, Value> images;
  /// The instruction that each collapsed one has given way to.
  DenseMap<Value, Value> replacements;
};

} // namespace mlir::loopy

#endif
