// Loops that can be left early. A `while` is an ordinary loop, often without an
// upper bound, in which a flag stays false once it is:
//
//   going = True
//   for w
//     going = going and x != 1
//     x = next(x)  {if=going}
//
// So every analysis and transformation takes it as it takes any other.

#ifndef LOOPYDIALECT_ANALYSIS_EARLYEXITS_H
#define LOOPYDIALECT_ANALYSIS_EARLYEXITS_H

#include "LoopyDialect/Analysis/KernelSets.h"

namespace mlir::loopy {

/// The private `bool` that, once false, leaves the remaining iterations of
/// `loop` without effect. Null if there is none.
VariableOp findExitFlag(Value loop);

/// Whether the domain lets `loop` go on for ever, whatever the other inames and
/// the data are.
bool isEndless(KernelSets &sets, Value loop);

} // namespace mlir::loopy

#endif
