// The steps of fusing kernels.

#ifndef LOOPY_LIB_TRANSFORMS_FUSION_FUSION_H
#define LOOPY_LIB_TRANSFORMS_FUSION_FUSION_H

#include "LoopyDialect/Dialect/Names.h"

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
  /// `texts` are `VARIABLE:FROM:TO`.
  LogicalResult addDataFlow(ArrayRef<std::string> texts);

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
  InFlightDiagnostic refuse(Operation *a, Operation *b);

  KernelOp fused;
  SmallVector<Part> parts;
  /// The part of each variable, iname, rule and instruction.
  DenseMap<Operation *, unsigned> origins;
};

} // namespace mlir::loopy

#endif
