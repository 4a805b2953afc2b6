// Replaces the reductions of one instruction after another.

#ifndef LOOPY_LIB_TRANSFORMS_REDUCTIONS_REALIZER_H
#define LOOPY_LIB_TRANSFORMS_REDUCTIONS_REALIZER_H

#include "Realization.h"

namespace mlir::loopy {

class Realizer {
public:
  explicit Realizer(Additions &additions);

  /// Realizes `reductions`, inner ones first. Instructions must come in the
  /// order of their dependencies.
  LogicalResult realize(InstructionOp instruction,
                        ArrayRef<ReduceOp> reductions);

private:
  using Variables = SmallVector<VariableOp, 2>;
  using Operands = function_ref<SmallVector<Value>(OpBuilder &)>;

  LogicalResult realize(ReduceOp reduce);
  /// Reduces what `operands` builds over `inames`, for each point of `outer`.
  Variables accumulate(ReduceOp reduce, ValueRange outer, ValueRange inames,
                       TypeRange dtypes, Operands operands);
  Variables combineWorkItems(ReduceOp reduce, ValueRange outer,
                             ArrayRef<int64_t> axes, const Variables &shares);
  FailureOr<Variables> combineGroups(ReduceOp reduce, ValueRange outer,
                                     ValueRange groups,
                                     const Variables &shares);
  InstructionOp addPart(ReduceOp reduce, StringRef role, ValueRange within);
  InstructionOp addInit(ReduceOp reduce, ValueRange outer, ValueRange inames);
  /// A global barrier after `store`, shared with other reductions if possible.
  InstructionOp barrierAfter(InstructionOp store);
  void dependOnProducers(InstructionOp reader);

  Additions &additions;
  /// The dependencies before any reduction was realized.
  InstructionOrder order;
  /// Global barriers, and instructions that follow one of ours.
  SmallVector<InstructionOp> launchStarts;
  SmallVector<InstructionOp> barriers;
  /// What to wait for before reading each variable that we made.
  DenseMap<Value, InstructionOp> producers;

  InstructionOp current;
  SmallVector<InstructionOp> parts, inits, ownBarriers;
};

} // namespace mlir::loopy

#endif
