// Adapts PTX to NVIDIA's assembler, which the driver also runs.

#ifndef LOOPY_LIB_CONVERSION_GPUTONVVM_PTX_H
#define LOOPY_LIB_CONVERSION_GPUTONVVM_PTX_H

#include "llvm/ADT/StringRef.h"

#include <string>

namespace mlir::loopy {

/// `ptx`, as LLVM prints it, with the same meaning but without what `ptxas`
/// assembles wrongly or slowly.
std::string adaptToAssembler(llvm::StringRef ptx);

/// Makes `ptx` ask for at least the version `major.minor` of the instruction
/// set. LLVM asks for the first one that has the chip.
void requireVersion(std::string &ptx, unsigned major, unsigned minor);

} // namespace mlir::loopy

#endif
