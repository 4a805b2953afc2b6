// Small questions about expressions that the reuse transformations share.

#ifndef LOOPY_TRANSFORMS_REUSE_EXPRESSIONS_H
#define LOOPY_TRANSFORMS_REUSE_EXPRESSIONS_H

#include "LoopyDialect/Analysis/Accesses.h"

namespace mlir::loopy {

/// Visits the ops of the expression of `root`, nested ones included.
void walkExpression(Value root, function_ref<void(Operation *)> visit);

/// The inames whose values `root` depends on, also through rules. Those that it
/// reduces over are left out.
SetVector<Value> freeInames(Value root);

/// Whether `root` depends on a parameter of the rule that it stands in.
bool usesRuleParameter(Value root);

/// The inames that `root` reduces over, also through rules.
SetVector<Value> reducedInames(Operation *root);

/// Those of `around` that the range of the `reduced` inames depends on.
SetVector<Value> rangeInames(KernelSets &sets, const SetVector<Value> &reduced,
                             ValueRange around);

/// The access that a load or a store in an instruction makes.
Access accessOf(Operation *op);

/// The instructions that may write `variable`, in kernel order.
SmallVector<InstructionOp> writersOf(Value variable);

/// `value` before any conversion between `index` and wide signed integers.
Value withoutIndexCasts(Value value);

/// Whether two expressions agree but for such conversions. The parameters of
/// rules are compared by position, and their versions by what they stand for.
bool areAlike(Value a, Value b);

/// One operand of a sum.
struct Term {
  Value value;
  bool isNegated = false;
};

/// The operands of the additions, subtractions and negations at the top of
/// `root`, from left to right.
SmallVector<Term> termsOf(Value root);

/// The sum or the product of values of `type`, which may be none.
Value buildSum(OpBuilder &builder, Location loc, Type type,
               ArrayRef<Term> terms);
Value buildProduct(OpBuilder &builder, Location loc, Type type,
                   ArrayRef<Value> factors);

/// Whether `load` reads the element that `store` writes.
bool readsTarget(Value load, StoreOp store);

/// What `store` adds to its target, if it has the form `x = x + ...`.
std::optional<SmallVector<Term>> incrementOf(StoreOp store);

} // namespace mlir::loopy

#endif
