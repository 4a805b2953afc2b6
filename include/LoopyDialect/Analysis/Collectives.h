// Questions about reductions, scans and atomic updates that need a kernel's
// sets or its instructions. The others are in `CollectiveOpInterface`.

#ifndef LOOPYDIALECT_ANALYSIS_COLLECTIVES_H
#define LOOPYDIALECT_ANALYSIS_COLLECTIVES_H

#include "LoopyDialect/Analysis/Accesses.h"

namespace mlir::loopy {

/// On a kernel: the groups of its scans may wait for each other.
constexpr StringLiteral singlePassMark = "loopy.single_pass_scans";

/// Takes that back, for a device that may start its groups in any order.
void forbidWaitingGroups(ModuleOp module);

/// Why `op` could not run over its `iname` if that had the hardware `tag`, on
/// any machine. Empty if it could.
std::string findAxisObstacle(KernelSets &sets, CollectiveOpInterface op,
                             Value iname, TagAttr tag);

/// The tests that decide whether `op` is evaluated, outermost first, each with
/// the outcome that it needs.
SmallVector<std::pair<Value, bool>> conditionsAround(Operation *op);

/// Whether `access` belongs to an atomic update whose instruction keeps the old
/// value. Such updates of one variable take effect in any order.
bool keepsOldValue(const Access &access);

} // namespace mlir::loopy

#endif
