// Choosing a schedule.

#ifndef LOOPYDIALECT_TRANSFORMS_SCHEDULEPASSES_H
#define LOOPYDIALECT_TRANSFORMS_SCHEDULEPASSES_H

#include "LoopyDialect/Dialect/Loopy.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Transforms/SchedulePasses.h.inc"

LogicalResult autoSchedule(KernelOp kernel, const AutoScheduleOptions &options);

} // namespace mlir::loopy

#endif
