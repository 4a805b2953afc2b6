// Turns the command line into a loaded kernel and its arguments.

#ifndef LOOPY_TOOLS_RUN_LOAD_H
#define LOOPY_TOOLS_RUN_LOAD_H

#include "Check.h"
#include "Options.h"
#include "Process.h"

#include <functional>

namespace mlir::loopy::runtime {

/// Makes a temporary folder, which `use` gets.
Status withFolder(const std::function<Status(const std::string &)> &use);

/// Loads the kernel, and if given its reference. Compiles them first if the
/// input is source text.
Status loadKernel(const Options &options, Kernel &kernel,
                  Reference *reference = nullptr,
                  Messages messages = Messages::Shown);

Status readArguments(const Signature &signature, const Options &options,
                     NamedArrays &given);

} // namespace mlir::loopy::runtime

#endif
