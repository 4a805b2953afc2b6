// Translates the device code of a module in the `gpu` dialect to SPIR-V.
// docs/spirv.md describes the interface of the result.

#ifndef LOOPYDIALECT_CONVERSION_GPUTOSPIRV_H
#define LOOPYDIALECT_CONVERSION_GPUTOSPIRV_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringMap.h"

#include <string>
#include <vector>

namespace mlir::loopy {

enum class SPIRVEnvironment : uint8_t { Vulkan, OpenCL };

struct SPIRVOptions {
  SPIRVEnvironment environment = SPIRVEnvironment::Vulkan;
  /// Takes the device's approximations of sin, cos, exp and log for f32.
  bool fastMath = false;
  /// Vulkan only: adds floats with the atomic instruction of
  /// VK_EXT_shader_atomic_float instead of compare-and-swap.
  bool nativeFloatAtomics = false;
  /// Vulkan only: reads large constant tables from a buffer, which whoever
  /// launches the code fills with `SPIRVBinary::tables`.
  bool tablesInBuffer = false;
  /// Rounds each product before it is added.
  bool noFma = false;
};

struct SPIRVBinary {
  /// One module, with an entry point for each `gpu.func`.
  std::string bytes;
  std::string tables;
  /// The optional features that a device needs, by their Vulkan names.
  std::vector<std::string> features;
  /// The workgroup memory of each entry point.
  llvm::StringMap<int64_t> localBytes;
};

/// Lowers the kernels of `module` to the `gpu` dialect, in a form that SPIR-V
/// can express.
LogicalResult prepareForSPIRV(ModuleOp module);

/// Adds a `spirv.module` with all the device code to `module`, after
/// `prepareForSPIRV`. The `gpu.module`s stay, as the launches refer to them.
LogicalResult lowerToSPIRV(ModuleOp module, const SPIRVOptions &options);

/// Translates the `gpu.module`s of `module`, which is not changed.
FailureOr<SPIRVBinary> compileToSPIRV(ModuleOp module,
                                      const SPIRVOptions &options);

} // namespace mlir::loopy

#endif // LOOPYDIALECT_CONVERSION_GPUTOSPIRV_H
