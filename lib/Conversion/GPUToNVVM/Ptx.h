// Adapts PTX to NVIDIA's assembler, which the driver also runs.

#ifndef LOOPY_LIB_CONVERSION_GPUTONVVM_PTX_H
#define LOOPY_LIB_CONVERSION_GPUTONVVM_PTX_H

#include "llvm/ADT/StringRef.h"

#include <string>

namespace mlir::loopy {

/// `ptx`, as LLVM prints it, with the same meaning but without what `ptxas`
/// assembles wrongly or slowly.
std::string adaptToAssembler(llvm::StringRef ptx);

} // namespace mlir::loopy

#endif
