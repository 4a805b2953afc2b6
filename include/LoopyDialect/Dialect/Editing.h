// Edits of expressions and instructions that many transformations share.

#ifndef LOOPYDIALECT_DIALECT_EDITING_H
#define LOOPYDIALECT_DIALECT_EDITING_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::loopy {

/// The ops that compute `roots`, operands first. It stops at declarations,
/// kernel-level constants, block arguments and what `known` maps. An op with
/// regions stands for all that it holds.
SmallVector<Operation *> expressionOps(ValueRange roots,
                                       const IRMapping *known = nullptr);

/// Copies the expression of `root` to the builder's position.
Value cloneExpression(OpBuilder &builder, Value root, IRMapping &mapping);
Value cloneExpression(OpBuilder &builder, Value root);

/// Whether two expressions are the same ops on the same variables and inames.
bool areEquivalent(Value a, Value b);

/// Erases the expression ops under `root` whose results nothing uses.
void eraseUnusedExpressions(Operation *root);

/// Whether `use` reads an iname's value, as opposed to naming its loop in a
/// domain, a priority, a `within`, a reduction, a scan or a sweep.
bool isValueUse(OpOperand &use);

/// Gives each value use of `iname` that `filter` accepts an expression of its
/// own, which `build` creates just before the user.
void replaceValueUses(Value iname,
                      function_ref<Value(OpBuilder &, Location)> build,
                      function_ref<bool(Operation *user)> filter = nullptr);

/// Puts `replacements` in the place of `iname` in each priority, `within`,
/// reduction, scan and sweep that `filter` accepts. Domains are left alone.
void replaceLoopUses(Value iname, ValueRange replacements,
                     function_ref<bool(Operation *user)> filter = nullptr);

/// The inames of the instruction around `op`, then those of the reductions
/// around it, outermost first.
SmallVector<Value> enclosingInames(Operation *op);

/// The instructions that name `instruction` in their `after`, in kernel order.
SmallVector<InstructionOp> dependentsOf(InstructionOp instruction);

/// Erases `instruction`. What depended on it depends on its dependencies.
void eraseInstruction(InstructionOp instruction);

/// Makes `instruction` run only where `build`'s i1 is true as well. The new
/// condition is tested first, and guards the old one.
void addPredicate(InstructionOp instruction,
                  function_ref<Value(OpBuilder &)> build);

/// Erases the kernel's loop tree, if it has one.
void dropSchedule(KernelOp kernel);

/// Computes `expression` as an `index`, with `symbol(k)` for its symbols.
Value buildAffineExpr(OpBuilder &builder, Location loc, AffineExpr expression,
                      function_ref<Value(unsigned)> symbol);

/// The value of an iname, or of an integer scalar variable, as an `index`.
Value buildIndexValue(OpBuilder &builder, Location loc, Value inameOrVariable);

} // namespace mlir::loopy

#endif
