// Edits of the GPU form that several back ends need.

#ifndef LOOPYDIALECT_CONVERSION_GPUCOMMON_H
#define LOOPYDIALECT_CONVERSION_GPUCOMMON_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/MapVector.h"

#include <array>

namespace mlir::loopy {

class CodeGenerator;

/// The bytes of the widest load or store, to which local arrays are aligned.
constexpr int64_t widestAccess = 16;

/// The bytes that a workgroup attribution takes, rounded up to 16.
int64_t getLocalBytes(MemRefType type);
/// The same for all of a function's attributions.
int64_t getLocalBytes(gpu::GPUFuncOp function);

/// The launches of each device function that has any.
using LaunchTable =
    llvm::MapVector<gpu::GPUFuncOp, SmallVector<gpu::LaunchFuncOp>>;
LaunchTable findLaunches(ModuleOp module);

/// Makes device functions use 32-bit indices, tells the alignment of their
/// accesses, and drops the blocks of their register tiles' sums. Where that
/// depends on the arguments, the host tests them and otherwise launches an
/// unchanged copy, `NAME_general`.
void specializeLaunches(ModuleOp module);

/// Merges neighbouring accesses. It must precede LLVM's optimizations, which
/// would hide that they are neighbours.
void mergeAccesses(CodeGenerator &generator);

/// Puts each launch that may exceed `maxGroups` in host loops over parts of its
/// grid. For each such axis its function gets a last `index` argument, the
/// part's first group, which is added to `gpu.block_id`. An axis with a limit
/// of zero is left alone.
void splitLargeGrids(ModuleOp module, std::array<int64_t, 3> maxGroups);

/// Adds tiny `float32` terms to global memory by compare-and-swap, since
/// NVIDIA's atomic addition would flush them or their sum to zero.
void keepSubnormalSums(gpu::GPUFuncOp function);

/// Refuses a function whose constant group size is above `maxItems`.
LogicalResult checkGroupSizes(ModuleOp module, int64_t maxItems,
                              StringRef chip);

/// Moves the contents of all `gpu.module`s into the first one, or the first for
/// Hopper alone. Functions get names that assemblers accept.
void mergeDeviceModules(ModuleOp module);

/// Replaces 64-bit shuffles by pairs of 32-bit ones.
LogicalResult narrowShuffles(gpu::GPUModuleOp device);

/// Replaces `device` by a `gpu.binary` that holds `code`.
void replaceWithBinary(gpu::GPUModuleOp device, Attribute target,
                       gpu::CompilationTarget format, StringRef code);

} // namespace mlir::loopy

#endif
