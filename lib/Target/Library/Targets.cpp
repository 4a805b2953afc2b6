// The tables behind `--target=` and `--emit=`.

#include "LoopyDialect/Target/Library/Targets.h"

#include "LLVMTargets.h"
#include "SPIRVTargets.h"
#include "SourceTargets.h"

namespace mlir::loopy {

template <typename Row>
static std::vector<Row> join(std::vector<Row> rows, ArrayRef<Row> more) {
  llvm::append_range(rows, more);
  return rows;
}

ArrayRef<Target> getTargets() {
  static const auto targets = join(
      {
          {"cpu", Target::cpuDriver, compileForCpu},
          {"cuda", "loopyCreateCudaDriver", compileForCuda},
          {"hip", "loopyCreateHipDriver", compileForHip},
          {"vulkan", "loopyCreateVulkanDriver", compileForVulkan},
      },
      getSourceTargets());
  return targets;
}

ArrayRef<OutputFormat> getOutputFormats() {
  static const auto formats = join(
      {
          {"llvm", emitLLVM},
          {"ptx", emitPtx},
          {"hsaco", emitHsaco},
          {"spirv", emitSPIRV},
          {"signature", emitSignatures},
      },
      getSourceFormats());
  return formats;
}

const Target *findTarget(StringRef name) {
  const Target *found = llvm::find_if(
      getTargets(), [&](const Target &target) { return target.name == name; });
  return found == getTargets().end() ? nullptr : found;
}

} // namespace mlir::loopy
