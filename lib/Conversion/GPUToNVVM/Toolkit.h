// What the back end takes from the CUDA toolkit.

#ifndef LOOPY_LIB_CONVERSION_GPUTONVVM_TOOLKIT_H
#define LOOPY_LIB_CONVERSION_GPUTONVVM_TOOLKIT_H

#include "LoopyDialect/Conversion/LLVMCommon.h"

namespace mlir::loopy {

/// Links libdevice if the module calls anything, under libm's name or its own.
LogicalResult linkLibdevice(CodeGenerator &generator);

} // namespace mlir::loopy

#endif
