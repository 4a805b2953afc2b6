// isl functions and sets as ops and as affine expressions.

#ifndef LOOPYDIALECT_ANALYSIS_SETEXPRESSIONS_H
#define LOOPYDIALECT_ANALYSIS_SETEXPRESSIONS_H

#include "LoopyDialect/Analysis/KernelSets.h"

namespace mlir::loopy {

/// Gives the `index` value of an iname or a scalar variable. The default is
/// `buildIndexValue`, which suits the inside of an instruction.
using ParameterValues = function_ref<Value(Value)>;

/// A function or a test that isl has simplified once, to be built many times.
class SetExpression {
public:
  SetExpression() = default;
  /// Each may rely on `known`, and is null if isl gave up.
  SetExpression(const isl::PwAff &function, const isl::Set &known);
  SetExpression(const isl::Set &set, const isl::Set &known);

  explicit operator bool() const { return constant || tree; }
  /// An `index` for a function and an `i1` for a test.
  Value build(OpBuilder &builder, Location loc, ParameterValues values) const;

private:
  isl::AstExpr tree;
  std::optional<int64_t> constant;
  bool isTest = false;
};

/// Computes `function` as an `index`, given that `known` holds. Null if isl
/// gave up.
Value buildFunction(OpBuilder &builder, Location loc,
                    const isl::PwAff &function, const isl::Set &known,
                    ParameterValues values = nullptr);

/// Tests for `set` as an `i1`, in the same way.
Value buildMembership(OpBuilder &builder, Location loc, const isl::Set &set,
                      const isl::Set &known, ParameterValues values = nullptr);

/// `function` as an extent of `layout`. Null if it has several pieces or uses
/// anything but scalar arguments.
AffineExpr toExtent(const isl::PwAff &function, MLIRContext *context,
                    Layout &layout);

} // namespace mlir::loopy

#endif
