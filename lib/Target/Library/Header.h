// The C header of a compiled library.

#ifndef LOOPY_LIB_TARGET_LIBRARY_HEADER_H
#define LOOPY_LIB_TARGET_LIBRARY_HEADER_H

#include "LoopyDialect/Runtime/Description.h"

#include <set>

namespace mlir::loopy {

/// The exported function that gives a kernel's `loopy_library`.
std::string getLibraryFunctionName(std::string_view kernel);

/// The exported function that runs a kernel without the runtime. It takes a
/// list of the addresses of the kernel's parameters.
std::string getUncheckedEntryName(std::string_view kernel);

/// The runtime's C API, then a typed function for each kernel, and one without
/// checks for those in `standalone`.
std::string printHeader(const runtime::Description &description,
                        const std::set<std::string> &standalone);

} // namespace mlir::loopy

#endif
