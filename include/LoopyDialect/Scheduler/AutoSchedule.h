// Chooses a schedule for a kernel that has none.

#ifndef LOOPYDIALECT_SCHEDULER_AUTOSCHEDULE_H
#define LOOPYDIALECT_SCHEDULER_AUTOSCHEDULE_H

#include "LoopyDialect/Analysis/Machine.h"
#include "LoopyDialect/Transforms/Transaction.h"
#include "llvm/ADT/StringMap.h"
#include <map>

namespace mlir::loopy {

struct Scheduling {
  Machine machine;
  /// Typical values of scalar arguments, and of temporaries that bound loops.
  llvm::StringMap<int64_t> sizes;
  /// Values that replace the templates' own, by the names in `Schedule`.
  llvm::StringMap<int64_t> choices;
  /// Whether the kernel will be lowered by a back end that uses matrix units.
  bool hasMatrixUnits = false;
};

/// On a module, beside `targetMark`: the command's output cannot use them.
constexpr StringLiteral noMatrixUnitsMark = "loopy.no_matrix_units";

struct Schedule {
  struct Step {
    std::string pass, options, reason;
  };
  SmallVector<Step, 0> steps;
  /// The steps that were tried and refused, and why.
  SmallVector<std::string> refusals;
  /// The numbers that the templates chose freely, each first among its
  /// alternatives.
  std::map<std::string, SmallVector<int64_t>> choices;

  /// Writes the steps as a flag file.
  void print(raw_ostream &os) const;
};

/// Applies the steps that it gives. It does not fail: a kernel that has
/// hardware tags, or that no template fits, gets none.
Schedule autoSchedule(Transaction &edit, const Scheduling &how);

/// What `--split-iname` does without an iname. A size of 0 is the default.
LogicalResult autoScheduleWithGroups(Transaction &edit, int64_t groupSize);

} // namespace mlir::loopy

#endif
