// Compiles kernels for NVIDIA GPUs.

#ifndef LOOPYDIALECT_CONVERSION_GPUTONVVM_H
#define LOOPYDIALECT_CONVERSION_GPUTONVVM_H

#include "LoopyDialect/Conversion/TargetOptions.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::loopy {

/// Runs what has not run of `lowerToGPU`, then replaces the `gpu.module`s by
/// one `gpu.binary` of PTX. The default chip is sm_80. For a library,
/// launches on the matrix units add a second one, with `hopperMark`.
LogicalResult lowerToNVVM(ModuleOp module, const TargetOptions &options,
                          bool isForLibrary = false);

/// The path of a file in the CUDA toolkit, such as "bin/ptxas", or empty. The
/// toolkit is at `CUDA_HOME`, or else around the `ptxas` on the PATH, or else
/// in a usual place.
std::string findInCudaToolkit(StringRef file);

} // namespace mlir::loopy

#endif
