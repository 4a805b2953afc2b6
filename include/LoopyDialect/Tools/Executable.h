// Compiles kernels and runs them in this process.

#ifndef LOOPYDIALECT_TOOLS_EXECUTABLE_H
#define LOOPYDIALECT_TOOLS_EXECUTABLE_H

#include "LoopyDialect/Runtime/Description.h"
#include "LoopyDialect/Target/Library/Compile.h"

#include <memory>

namespace mlir::loopy {

/// A compiled library that is loaded. It does not need the module's context,
/// and several threads may call it. Its code stays mapped when it is destroyed.
class Executable {
public:
  /// Compiles a copy of `module`. A failure is reported as a diagnostic.
  static FailureOr<Executable> compile(ModuleOp module,
                                       const TargetOptions &options = {});

  /// The kernels, with the types and shapes of their arguments.
  const runtime::Description &getDescription() const { return description; }

  /// Checks the arguments and runs `kernel`, as `loopy_call` does.
  runtime::Status call(StringRef kernel, ArrayRef<loopy_argument> arguments,
                       const loopy_options *options = nullptr) const;

private:
  Executable() = default;
  runtime::Status load(const std::string &path);

  std::shared_ptr<loopy_library> library;
  runtime::Description description;
  decltype(&loopy_call) callKernel = nullptr;
  decltype(&loopy_last_error) lastError = nullptr;
};

/// An argument for `Executable::call`. It points at `value`, or at `elements`.
template <typename T>
loopy_argument scalarArgument(const T &value) {
  return {&value, sizeof(T)};
}
template <typename Container>
loopy_argument arrayArgument(Container &elements) {
  return {std::data(elements), std::size(elements) * sizeof(elements[0])};
}

} // namespace mlir::loopy

#endif
