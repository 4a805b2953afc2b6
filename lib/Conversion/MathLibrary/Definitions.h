// Finds the library's function for a `math` op or a call to libm.

#ifndef LOOPYDIALECT_CONVERSION_MATHLIBRARY_DEFINITIONS_H
#define LOOPYDIALECT_CONVERSION_MATHLIBRARY_DEFINITIONS_H

#include "Term.h"

namespace mlir::loopy::mathlib {

/// A function that the library can define.
struct Definition {
  Definition(StringRef name, Term (*function)(Term))
      : name(name), arity(1),
        build([=](ArrayRef<Term> x) { return function(x[0]); }) {}
  Definition(StringRef name, Term (*function)(Term, Term))
      : name(name), arity(2),
        build([=](ArrayRef<Term> x) { return function(x[0], x[1]); }) {}
  Definition(StringRef name, Term (*function)(Term, Term, Term))
      : name(name), arity(3),
        build([=](ArrayRef<Term> x) { return function(x[0], x[1], x[2]); }) {}

  /// The name in C, or that of the `math` op if C has none.
  StringRef name;
  unsigned arity;
  std::function<Term(ArrayRef<Term>)> build;
};

/// The name of the definition that `op` stands for.
StringRef getFunctionName(Operation *op);

/// Null if the library has no such function for the types of `op`.
const Definition *findDefinition(Operation *op);

} // namespace mlir::loopy::mathlib

#endif
