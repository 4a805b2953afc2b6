// A kernel's schedule as a tree that knows what its parts have in common.

#ifndef LOOPY_LIB_CODEGEN_SCHEDULENODES_H
#define LOOPY_LIB_CODEGEN_SCHEDULENODES_H

#include "Speculation.h"

namespace mlir::loopy {

/// A node of the schedule, with what its instructions have in common.
struct ScheduleNode {
  Location loc;
  InstructionOp instruction;
  Value iname;
  LaunchOp launch;
  std::vector<ScheduleNode> children;
  /// The inames that all its statements are within; nothing if it has none.
  std::optional<SmallVector<Value>> common;
  /// The temporaries written in it that bound a domain.
  SmallVector<Value, 0> writtenBounds;
  /// Whether the work-items of a group must go through it together.
  bool isCollective = false;
  bool holdsLaunch = false;
  /// Whether all its statements may run past the edge of their domains.
  bool mayOverrun = false;
  /// The operations of its instructions, before unrolling.
  int64_t ops = 0;

  bool isBarrier() const { return !common && !iname; }
};

/// The launches and host loops of `kernel`, without those that do nothing.
std::vector<ScheduleNode> readSchedule(KernelOp kernel,
                                       std::optional<Speculation> &speculation);

void forEachStatement(ArrayRef<ScheduleNode> nodes,
                      function_ref<void(const ScheduleNode &)> visit);

} // namespace mlir::loopy

#endif
