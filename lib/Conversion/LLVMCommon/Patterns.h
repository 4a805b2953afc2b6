// Conversions to the LLVM dialect that upstream lacks, or does another way.

#ifndef LOOPY_LIB_CONVERSION_LLVMCOMMON_PATTERNS_H
#define LOOPY_LIB_CONVERSION_LLVMCOMMON_PATTERNS_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"

namespace mlir::loopy {

/// Adds patterns for integer powers, for atomics that need a compare-and-swap
/// loop, and for math that every processor has instructions for. They take
/// precedence over upstream's.
void populateOwnLLVMPatterns(const LLVMTypeConverter &converter,
                             RewritePatternSet &patterns);

} // namespace mlir::loopy

#endif
