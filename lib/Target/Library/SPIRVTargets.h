// The device code of the vulkan target, and `--emit=spirv`.

#ifndef LOOPYDIALECT_TARGET_LIBRARY_SPIRVTARGETS_H
#define LOOPYDIALECT_TARGET_LIBRARY_SPIRVTARGETS_H

#include "LoopyDialect/Target/Library/Targets.h"

namespace mlir::loopy {

/// The images that Runtime/VulkanInterface.h describes.
FailureOr<DeviceCode> compileForVulkan(ModuleOp module,
                                       const TargetOptions &options);

/// Writes one self-contained module: for OpenCL if that is the target or what
/// `module` has been lowered for, and otherwise for Vulkan.
LogicalResult emitSPIRV(ModuleOp module, const TargetOptions &options,
                        raw_ostream &os);

} // namespace mlir::loopy

#endif
