// Joins object files, the runtime and the user's files into a shared library.

#ifndef LOOPY_LIB_TARGET_LIBRARY_LINK_H
#define LOOPY_LIB_TARGET_LIBRARY_LINK_H

#include "HostCode.h"

#include "LoopyDialect/Target/Library/Compile.h"

namespace mlir::loopy {

/// Runs the C compiler of `LOOPY_CC`, or else `cc`, and writes the header.
FailureOr<CompiledLibrary> linkLibrary(ArrayRef<std::string> objects,
                                       const LibraryParts &parts,
                                       const LibraryOptions &options,
                                       Location loc);

} // namespace mlir::loopy

#endif
