// Lowers a module's kernels to upstream dialects. Each function first runs the
// stages that have not run yet, and leaves the module's other ops alone.

#ifndef LOOPYDIALECT_CONVERSION_LOWERING_H
#define LOOPYDIALECT_CONVERSION_LOWERING_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::loopy {

/// Makes each kernel a `func.func`, with `scf.parallel` for group axes.
LogicalResult lowerToSCF(ModuleOp module);

/// The same, with `omp` for `scf.parallel`.
LogicalResult lowerToOpenMP(ModuleOp module);

struct GpuLoweringOptions {
  /// The width of `gpu.shuffle`, or 0 to reduce through local memory alone.
  unsigned subgroupSize = 32;
  /// The local memory that padding against bank conflicts may fill.
  int64_t maxPaddedBytes = 32 * 1024;
  /// Whether to set `deferrableMark`.
  bool marksCopies = false;
  /// Whether work-items may compute on undefined values that are never used.
  bool speculates = false;
  /// Whether code with a barrier may have a second version for full tiles.
  bool versionsBarriers = true;
  /// Whether checks of bounds stay assertions; see `recordFaults`.
  bool keepsAssertions = false;
  /// The chip whose matrix units marked launches get, if it has any.
  std::string matrixChip;
  /// Whether such launches get further versions for Hopper, which only a
  /// library's runtime can choose and launch.
  bool addsHopperVersions = false;
  /// Whether each product must be rounded before it is added.
  bool roundsProducts = false;
};

/// On the store of a copy from global to local memory: it need not finish
/// before the next barrier.
constexpr StringLiteral deferrableMark = "loopy.deferrable";

/// On the test `trips > limit` of whether a register tile's sum needs blocks.
/// Code for launches in which it cannot hold is as fast as without them.
constexpr StringLiteral longSumMark = "loopy.long_sum";

/// Makes each kernel a `gpu.module` and a `func.func` that launches it.
LogicalResult lowerToGPU(ModuleOp module,
                         const GpuLoweringOptions &options = {});

/// Whether a lowered product or sum may become part of a fused multiply-add.
bool mayFuse(Operation *op);
/// Has each product under `root` rounded before it is added.
void forbidFusing(Operation *root);

/// Lets bufferization and the inliner handle `loopy.invoke`.
void registerInvokeInterfaces(DialectRegistry &registry);

/// Adds the dialects that these create, for a pass's `getDependentDialects`.
void insertLoweredDialects(DialectRegistry &registry);

} // namespace mlir::loopy

#endif
