// Edits of the GPU form that several back ends need.

#ifndef LOOPYDIALECT_CONVERSION_GPUCOMMON_H
#define LOOPYDIALECT_CONVERSION_GPUCOMMON_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"

#include <array>

namespace mlir::loopy {

/// The bytes that a workgroup attribution takes, rounded up to 16.
int64_t getLocalBytes(MemRefType type);
/// The same for all of a function's attributions.
int64_t getLocalBytes(gpu::GPUFuncOp function);

/// Puts each launch that may exceed `maxGroups` in host loops over parts of its
/// grid. For each such axis its function gets a last `index` argument, the
/// part's first group, which is added to `gpu.block_id`. An axis with a limit
/// of zero is left alone.
void splitLargeGrids(ModuleOp module, std::array<int64_t, 3> maxGroups);

/// Refuses a function whose constant group size is above `maxItems`.
LogicalResult checkGroupSizes(ModuleOp module, int64_t maxItems,
                              StringRef chip);

/// Moves the contents of all `gpu.module`s into the first one, and gives that,
/// or null if there is none. Functions get names that assemblers accept.
gpu::GPUModuleOp mergeDeviceModules(ModuleOp module);

/// Replaces 64-bit shuffles by pairs of 32-bit ones.
LogicalResult narrowShuffles(gpu::GPUModuleOp device);

/// Replaces `device` by a `gpu.binary` that holds `code`.
void replaceWithBinary(gpu::GPUModuleOp device, Attribute target,
                       gpu::CompilationTarget format, StringRef code);

} // namespace mlir::loopy

#endif
