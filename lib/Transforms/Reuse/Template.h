// Matches expressions against a template in the kernel language.

#ifndef LOOPY_TRANSFORMS_REUSE_TEMPLATE_H
#define LOOPY_TRANSFORMS_REUSE_TEMPLATE_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "LoopyDialect/Language/Syntax.h"

namespace mlir::loopy {

/// One place where a placeholder of the template stands.
struct Binding {
  unsigned placeholder;
  /// The operand that holds its value, before any conversion.
  OpOperand *operand;
};

struct TemplateMatch {
  SmallVector<Binding> bindings;
  /// The commutative ops whose operands are in the other order.
  SmallVector<Operation *> swapped;
};

/// Where the `placeholders` of `pattern` stand if `root` has its form. Operands
/// of a commutative op may come in either order, and conversions are ignored.
std::optional<TemplateMatch> matchTemplate(const knl::Expr &pattern,
                                           ArrayRef<std::string> placeholders,
                                           Value root);

} // namespace mlir::loopy

#endif
