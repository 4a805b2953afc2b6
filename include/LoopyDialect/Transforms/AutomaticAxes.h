// Chooses local axes for inames that are tagged `l.auto`.

#ifndef LOOPYDIALECT_TRANSFORMS_AUTOMATICAXES_H
#define LOOPYDIALECT_TRANSFORMS_AUTOMATICAXES_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

/// Replaces each `l.auto` tag of a kernel without rules. Of an instruction's
/// automatic inames, the one with the smallest stride in global memory takes
/// the first free local axis of its launch, and so on. One that is longer than
/// its axis is split, and one that finds no axis is sequential. An instruction
/// that still lacks a local axis becomes `partial`.
LogicalResult assignAutomaticAxes(KernelOp kernel);

} // namespace mlir::loopy

#endif
