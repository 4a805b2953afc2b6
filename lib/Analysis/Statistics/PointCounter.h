// Counts a kernel's sets, in the user's names and with their precision.

#ifndef LOOPYDIALECT_LIB_ANALYSIS_STATISTICS_POINTCOUNTER_H
#define LOOPYDIALECT_LIB_ANALYSIS_STATISTICS_POINTCOUNTER_H

#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Analysis/Statistics/CountTable.h"
#include "LoopyDialect/Polyhedral/Counter.h"

namespace mlir::loopy {

class PointCounter {
public:
  explicit PointCounter(KernelSets &sets);

  KernelSets &getSets() { return sets; }

  /// The number of points that `points` has in its dimensions and `inames`.
  /// Other inames are quantified away. So are temporaries, unless that leaves
  /// no bound or `keepsData` is set.
  Count count(const Estimate &points, ValueRange inames = {},
              bool keepsData = false);
  /// An equal count with a formula that is no longer.
  Count simplify(const Count &count);
  bool admits(const Bindings &parameters);

  /// A scalar argument as formulas refer to it.
  Formula getParameter(Value variable);
  /// An extent or a stride of `layout`. There is none if it divides by a
  /// parameter.
  std::optional<Formula> toFormula(AffineExpr expression, const Layout &layout);

  /// `set` without its inames.
  static isl::Set withoutInames(const isl::Set &set);

private:
  Count countNamed(const isl::Set &set);

  KernelSets &sets;
  /// What is known of the parameters, which have the user's names.
  isl::Set context;
  Counter counter;
  llvm::StringMap<Count> known;
};

} // namespace mlir::loopy

#endif
