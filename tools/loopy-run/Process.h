// What loopy-run asks of the operating system: files, a child and signals.

#ifndef LOOPY_TOOLS_RUN_PROCESS_H
#define LOOPY_TOOLS_RUN_PROCESS_H

#include "Bind.h"

#include <array>
#include <csignal>

namespace mlir::loopy::runtime {

/// Tells a shared library from source text, and refuses a truncated library.
Status isLibrary(const std::string &path, bool &result);

/// A library that is compiled for this run, and removed afterwards.
class TemporaryLibrary {
public:
  TemporaryLibrary() = default;
  TemporaryLibrary(const TemporaryLibrary &) = delete;
  TemporaryLibrary &operator=(const TemporaryLibrary &) = delete;
  ~TemporaryLibrary();

  /// Runs the loopy-compile that is beside this program. If that reports an
  /// error itself, the failure has no message.
  Status compile(std::vector<std::string> arguments);

  std::string getPath() const { return directory + "/kernel.so"; }

private:
  std::string directory;
};

/// Writes `NAME.npy` for each array. If one cannot be written, no existing file
/// is replaced.
Status writeOutputs(const std::string &directory, const NamedArrays &outputs);

/// While it lives, a fault ends the process with a message and status 1. A
/// kernel can fault on subscripts or divisors that it reads from its data.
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
