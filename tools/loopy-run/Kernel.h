// A kernel in a compiled library, called through the library's C API.

#ifndef LOOPY_TOOLS_RUN_KERNEL_H
#define LOOPY_TOOLS_RUN_KERNEL_H

#include "Bind.h"

#include <chrono>

namespace mlir::loopy::runtime {

class Kernel {
public:
  enum class Version : uint8_t { Compiled, Reference };
  /// How long to measure: so many runs, and up to 1,000 within the budget.
  struct Effort {
    size_t leastRuns;
    std::chrono::milliseconds budget;
  };
  static constexpr Effort fullEffort = {5, std::chrono::milliseconds(500)};

  Kernel() = default;
  Kernel(const Kernel &) = delete;
  Kernel &operator=(const Kernel &) = delete;
  ~Kernel();

  /// Loads the kernel called `name`, or if that is empty the only one.
  Status load(const std::string &path, const std::string &name,
              Version version);

  const Signature &getSignature() const { return signature; }

  const std::string &getTarget() const { return target; }

  /// Runs once and gives the written arrays. `binding` is left as it was.
  Status run(const Binding &binding, const loopy_options &options,
             NamedArrays &outputs) const;

  /// Times repeated runs on arrays that stay on the device.
  Status measure(const Binding &binding, loopy_options options,
                 std::vector<double> &seconds,
                 Effort effort = fullEffort) const;

private:
  Status choose(const std::string &name);
  Status check(loopy_status status) const;
  Status pack(const Binding &binding, std::vector<Buffer> &buffers) const;
  Status call(const std::vector<loopy_argument> &arguments,
              const loopy_options &options) const;

  struct {
    decltype(&loopy_describe) describe;
    decltype(&loopy_last_error) lastError;
    decltype(&loopy_call) call;
    decltype(&loopy_allocate) allocate;
    decltype(&loopy_free) free;
    decltype(&loopy_upload) upload;
    decltype(&loopy_close) close;
  } api = {};
  loopy_library *library = nullptr;
  int32_t position = 0;
  Signature signature;
  std::string target;
};

} // namespace mlir::loopy::runtime

#endif
