// What loopy-run asks of the operating system: files, a child and signals.

#ifndef LOOPY_TOOLS_RUN_PROCESS_H
#define LOOPY_TOOLS_RUN_PROCESS_H

#include "Bind.h"

#include <array>
#include <csignal>

namespace mlir::loopy::runtime {

/// Tells a shared library from source text, and refuses a truncated library.
Status isLibrary(const std::string &path, bool &result);

enum class Messages : uint8_t { Shown, Hidden };

/// Runs the loopy-compile that is beside this program, with `folder` for its
/// temporary files if that is given. If it reports an error itself, the failure
/// has no message.
Status runCompiler(std::vector<std::string> arguments,
                   const std::string &folder = "",
                   Messages messages = Messages::Shown);

/// Refuses if the file of an output in `directory` would be one of `inputs`.
Status checkOutputFiles(const std::string &directory,
                        const Signature &signature,
                        const std::vector<std::string> &inputs);

/// Writes `NAME.npy` for each array. If one cannot be written, no existing file
/// is replaced. One that is keeps its mode.
Status writeOutputs(const std::string &directory, const NamedArrays &outputs);

/// Writes `text` to `path`, which must be none of `inputs`.
Status writeText(const std::string &path, const std::string &text,
                 const std::vector<std::string> &inputs = {});

/// While it lives, a fault ends the process with a message and status 1. A
/// kernel can fault if it has turned off its checks, or in an external
/// function.
class FaultGuard {
public:
  FaultGuard();
  FaultGuard(const FaultGuard &) = delete;
  FaultGuard &operator=(const FaultGuard &) = delete;
  ~FaultGuard();

private:
  static constexpr std::array signals = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  std::array<struct sigaction, signals.size()> previous = {};
};

} // namespace mlir::loopy::runtime

#endif
