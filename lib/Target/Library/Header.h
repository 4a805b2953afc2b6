// The C header of a compiled library.

#ifndef LOOPY_LIB_TARGET_LIBRARY_HEADER_H
#define LOOPY_LIB_TARGET_LIBRARY_HEADER_H

#include "LoopyDialect/Runtime/Description.h"

namespace mlir::loopy {

/// The exported function that gives a kernel's `loopy_library`.
std::string getLibraryFunctionName(std::string_view kernel);

/// The runtime's C API, then a typed function for each kernel.
std::string printHeader(const runtime::Description &description);

} // namespace mlir::loopy

#endif
