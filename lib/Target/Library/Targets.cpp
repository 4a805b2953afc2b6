// The tables behind `--target=` and `--emit=`.

#include "LoopyDialect/Target/Library/Targets.h"

#include "LLVMTargets.h"
#include "SPIRVTargets.h"

namespace mlir::loopy {

ArrayRef<Target> getTargets() {
  static const Target targets[] = {
      {"cpu", Target::cpuDriver, compileForCpu},
      {"cuda", "loopyCreateCudaDriver", compileForCuda},
      {"hip", "loopyCreateHipDriver", compileForHip},
      {"vulkan", "loopyCreateVulkanDriver", compileForVulkan},
  };
  return targets;
}

ArrayRef<OutputFormat> getOutputFormats() {
  static const OutputFormat formats[] = {
      {"llvm", emitLLVM},
      {"ptx", emitPtx},
      {"hsaco", emitHsaco},
      {"spirv", emitSPIRV},
  };
  return formats;
}

const Target *findTarget(StringRef name) {
  const Target *found = llvm::find_if(
      getTargets(), [&](const Target &target) { return target.name == name; });
  return found == getTargets().end() ? nullptr : found;
}

} // namespace mlir::loopy
