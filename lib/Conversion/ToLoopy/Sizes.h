// Sizes and subscripts of a kernel that is being built, as affine expressions.

#ifndef LOOPY_LIB_CONVERSION_TOLOOPY_SIZES_H
#define LOOPY_LIB_CONVERSION_TOLOOPY_SIZES_H

#include "LoopyDialect/Analysis/KernelSets.h"
#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

using Indices = SmallVector<AffineExpr>;

/// The results of `map` for its dimensions and then its symbols.
Indices applyTo(AffineMap map, ArrayRef<AffineExpr> inputs);

/// A symbol stands for an iname, an integer variable, an `index` that an
/// instruction computes, or an extremum of other expressions.
class Sizes {
public:
  explicit Sizes(KernelOp kernel) : kernel(kernel) {}

  AffineExpr constant(int64_t value) const;
  AffineExpr of(Value value);
  AffineExpr extremum(bool isMax, ArrayRef<AffineExpr> terms);

  /// `size` simplified, and without the arguments that were replaced.
  AffineExpr resolve(AffineExpr size) const;
  std::optional<int64_t> toConstant(AffineExpr size) const;
  bool areEqual(AffineExpr a, AffineExpr b) const {
    return toConstant(a - b) == 0;
  }
  /// The variable that `size` is, or null.
  VariableOp toVariable(AffineExpr size) const;
  /// Whether it depends on scalar arguments alone.
  bool isFixed(AffineExpr size) const;
  /// Whether it is also affine, and so can be an extent and a loop's bound.
  bool isPlain(AffineExpr size) const;

  /// Computes it, with `leaf` for inames and variables if that is given.
  Value build(OpBuilder &builder, Location loc, AffineExpr size,
              function_ref<Value(Value)> leaf = nullptr) const;
  /// Null if it is not affine.
  isl::PwAff toIsl(KernelSets &sets, AffineExpr size,
                   ArrayRef<isl::PwAff> dimensions = {}) const;
  /// `size` in the symbols of `layout`, or if it varies a bound. Null if none
  /// is known.
  AffineExpr toExtent(Layout &layout, AffineExpr size) const;

  /// Puts `size` for the scalar argument `variable` everywhere, and leaves that
  /// unused. It fails if a domain or an extent cannot hold `size`.
  LogicalResult replace(VariableOp variable, AffineExpr size);

private:
  struct Symbol {
    Value value;
    bool isMax = false;
    Indices terms;
  };

  const Symbol &lookup(AffineExpr symbol) const;
  /// Whether `test` holds for each symbol in `size`.
  bool all(AffineExpr size, function_ref<bool(const Symbol &)> test) const;
  LogicalResult replaceInLayout(VariableOp array);
  LogicalResult replaceInSet(Operation *op, VariableOp variable);

  KernelOp kernel;
  std::vector<Symbol> symbols;
  DenseMap<Value, AffineExpr> known;
  DenseMap<AffineExpr, AffineExpr> replaced;
};

} // namespace mlir::loopy

#endif
