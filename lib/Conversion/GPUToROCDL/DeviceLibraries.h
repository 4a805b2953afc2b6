// Links ROCm's device libraries, which must agree with the code on its
// settings.

#ifndef LOOPY_LIB_CONVERSION_GPUTOROCDL_DEVICELIBRARIES_H
#define LOOPY_LIB_CONVERSION_GPUTOROCDL_DEVICELIBRARIES_H

#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"

namespace mlir::loopy {

/// Version 5 is the newest that ROCm 5 loads, and later releases load it too.
constexpr unsigned codeObjectVersion = 500;

/// RDNA runs wavefronts of 32 by default, and the older families only of 64.
inline unsigned getWavefrontSize(amdgpu::Chipset chipset) {
  return chipset.majorVersion >= 10 ? 32 : 64;
}

/// Links the libraries if the module calls anything, under libm's name or
/// theirs.
LogicalResult linkDeviceLibraries(CodeGenerator &generator);

/// Defines the constants through which the device libraries are configured.
void configureDeviceLibraries(llvm::Module &module, amdgpu::Chipset chipset,
                              const TargetOptions &options);

} // namespace mlir::loopy

#endif
