// Footprints that the user spells out, such as `u[e, :, :]` or `f(i + 1)`.

#ifndef LOOPY_TRANSFORMS_REUSE_PATTERNS_H
#define LOOPY_TRANSFORMS_REUSE_PATTERNS_H

#include "Footprint.h"
#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Language/Syntax.h"

namespace mlir::loopy {

/// The subscripts or arguments of one pattern.
struct Pattern {
  const knl::Source *source;
  ArrayRef<knl::Expr> operands;
};

/// Turns patterns into references, and owns the ops that those refer to.
class PatternReader {
public:
  /// `array` gives slices their extents, and is null for a rule.
  PatternReader(KernelSets &sets, const KernelNames &names, VariableOp array,
                ValueRange sweep)
      : sets(sets), names(names), array(array), sweep(sweep) {}

  /// `own` are the kernel's references. They show what an iname that has been
  /// split since stands for.
  FailureOr<Reference> read(const Pattern &pattern, ArrayRef<Reference> own);

private:
  Value formerIname(StringRef name);
  Value build(const knl::Source &source, const knl::Expr &expr);
  FailureOr<Subscript> readSubscript(const knl::Source &source,
                                     const knl::Expr &expr);
  LogicalResult readSlice(const knl::Source &source, const knl::Expr &slice,
                          Reference &reference);

  KernelSets &sets;
  const KernelNames &names;
  VariableOp array;
  ArrayRef<Reference> uses;
  SmallVector<Value> sweep;
  Block scratch;
};

} // namespace mlir::loopy

#endif
