// The C header of a compiled library.

#ifndef LOOPY_LIB_TARGET_LIBRARY_HEADER_H
#define LOOPY_LIB_TARGET_LIBRARY_HEADER_H

#include "LoopyDialect/Runtime/Description.h"

#include <map>
#include <set>

namespace mlir::loopy {

/// The exported function that gives a kernel's `loopy_library`.
std::string getLibraryFunctionName(std::string_view kernel);

/// The exported function that runs a kernel without the runtime. It takes a
/// list of the addresses of the kernel's parameters.
std::string getUncheckedEntryName(std::string_view kernel);

/// The symbols that only the library with this `identity` exports, each with
/// the one that it is another name for. By them a header finds its own library
/// among several that have a kernel of one name.
std::map<std::string, std::string>
getOwnSymbols(const std::string &identity,
              const std::set<std::string> &standalone);

/// The runtime's C API, then a typed function for each kernel, and one without
/// checks for those in `standalone`.
std::string printHeader(const runtime::Description &description,
                        const std::set<std::string> &standalone,
                        const std::string &identity);

} // namespace mlir::loopy

#endif
