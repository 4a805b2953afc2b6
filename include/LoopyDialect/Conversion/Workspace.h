// A temporary folder in which external programs, such as linkers, are run.

#ifndef LOOPYDIALECT_CONVERSION_WORKSPACE_H
#define LOOPYDIALECT_CONVERSION_WORKSPACE_H

#include "mlir/IR/Location.h"

#include <string>

namespace mlir::loopy {

/// The path of a program in one of `folders`, or else on the PATH, or empty.
std::string findProgram(StringRef name, ArrayRef<std::string> folders = {});

/// The folder of the LLVM tools that the project was built with.
StringRef getLLVMToolsFolder();

/// A temporary folder, removed with the object. After a failure, which is
/// reported at `loc`, later steps do nothing and `read` fails.
class Workspace {
public:
  explicit Workspace(Location loc);
  Workspace(const Workspace &) = delete;
  Workspace &operator=(const Workspace &) = delete;
  ~Workspace();

  std::string getPath(StringRef name) const;

  /// Creates a file, and gives its path.
  std::string write(StringRef name, StringRef contents);

  /// Runs `command[0]`, without a shell. Its output goes to the file `log`, and
  /// is shown only if it fails.
  void run(ArrayRef<std::string> command);

  FailureOr<std::string> read(StringRef name);

private:
  InFlightDiagnostic fail();

  Location loc;
  std::string folder;
  bool hasFailed = false;
};

} // namespace mlir::loopy

#endif
