// The rows of the target tables whose code generator is LLVM.

#ifndef LOOPY_LIB_TARGET_LIBRARY_LLVMTARGETS_H
#define LOOPY_LIB_TARGET_LIBRARY_LLVMTARGETS_H

#include "LoopyDialect/Target/Library/Targets.h"

namespace mlir::loopy {

FailureOr<DeviceCode> compileForCpu(ModuleOp, const TargetOptions &);
/// Gives PTX, and before it machine code if the toolkit has `ptxas`.
FailureOr<DeviceCode> compileForCuda(ModuleOp, const TargetOptions &);
FailureOr<DeviceCode> compileForHip(ModuleOp, const TargetOptions &);

/// The optimized LLVM IR of a library for the CPU.
LogicalResult emitLLVM(ModuleOp, const TargetOptions &, raw_ostream &);
/// The arguments of each kernel, as `loopy_describe` gives them.
LogicalResult emitSignatures(ModuleOp, const TargetOptions &, raw_ostream &);
LogicalResult emitPtx(ModuleOp, const TargetOptions &, raw_ostream &);
LogicalResult emitHsaco(ModuleOp, const TargetOptions &, raw_ostream &);

} // namespace mlir::loopy

#endif
