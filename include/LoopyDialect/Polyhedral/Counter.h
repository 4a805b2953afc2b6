// Counts the integer points of parametric sets, exactly and without visiting
// them.

#ifndef LOOPYDIALECT_POLYHEDRAL_COUNTER_H
#define LOOPYDIALECT_POLYHEDRAL_COUNTER_H

#include "LoopyDialect/Polyhedral/Formula.h"
#include "LoopyDialect/Polyhedral/Isl.h"

namespace mlir::loopy {

/// The number of points in a set.
struct Cardinality {
  enum class Status { Finite, Infinite, GaveUp };
  Status status;
  /// Has a meaning only if the status is `Finite`.
  Formula value;
};

/// Parameters are identified by name. Each call has isl's whole operation
/// budget to itself. Parts that several sets share are counted once.
class Counter {
public:
  /// Results hold wherever the parameters lie in `context`, which must not be
  /// null. Formulas list parameters in the order of its space.
  explicit Counter(const isl::Set &context);
  ~Counter();

  /// The number of points in `set`, which may be a union and may have
  /// existential variables.
  Cardinality count(const isl::Set &set);
  /// An equal formula that is no longer to print.
  Formula simplify(const Formula &formula);
  /// The parameter of this name, as counts refer to it.
  Formula getParameter(StringRef name);

private:
  class Impl;
  std::unique_ptr<Impl> impl;
};

} // namespace mlir::loopy

#endif
