// What the scheduler and the statistics know about a processor.

#ifndef LOOPYDIALECT_ANALYSIS_MACHINE_H
#define LOOPYDIALECT_ANALYSIS_MACHINE_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

struct Machine {
  std::string name;
  bool isGpu;
  /// Multiprocessors, or cores.
  int64_t units;
  /// The most work-items and local bytes that a group is sure to get.
  int64_t groupSize, localBytes;
  /// The widest access of a work-item, or a vector register.
  int64_t vectorBytes;
  /// Peak rates for each second, and the cost of a launch in seconds.
  double bytes, singleFlops, doubleFlops, launch;

  /// Nothing for an unknown target. An unknown chip counts as the target's
  /// usual.
  static std::optional<Machine> find(StringRef target, StringRef chip);
  /// The chips that have figures of their own.
  static ArrayRef<Machine> getKnown();
};

/// On a module, while a command runs its passes: the command's target and chip.
constexpr StringLiteral targetMark = "loopy.target", chipMark = "loopy.chip";

} // namespace mlir::loopy

#endif
