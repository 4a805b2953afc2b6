// Temporary files and child processes that a signal does not leave behind.

#ifndef LOOPY_TOOLS_COMMON_TEMPORARIES_H
#define LOOPY_TOOLS_COMMON_TEMPORARIES_H

#include <string>

namespace mlir::loopy {

/// From now on, a signal that ends the process first ends the programs that it
/// has started, and removes each `TemporaryPath`. LLVM's handlers pass signals
/// on to those that were installed before them, so this must come first.
void cleanUpOnSignals();

/// A file or a folder that is removed with this object, at exit or by a signal.
/// Only the main thread may make one.
class TemporaryPath {
public:
  explicit TemporaryPath(std::string path);
  TemporaryPath(const TemporaryPath &) = delete;
  TemporaryPath &operator=(const TemporaryPath &) = delete;
  ~TemporaryPath();

  /// A new folder in the system's temporary one. On failure its path is empty,
  /// and `errno` says why.
  static TemporaryPath makeFolder();

  const std::string &get() const { return path; }

private:
  friend void removeTemporaryPaths();

  std::string path;
  TemporaryPath *next;
};

/// Makes the process and its children keep their temporary files in one folder,
/// which lasts as long as this object, and calls `cleanUpOnSignals`.
class CommandFolder {
public:
  CommandFolder();

private:
  TemporaryPath folder;
};

} // namespace mlir::loopy

#endif
