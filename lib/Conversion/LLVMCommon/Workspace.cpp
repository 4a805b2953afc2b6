// A temporary folder in which external programs are run.

#include "LoopyDialect/Conversion/Workspace.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

namespace mlir::loopy {

std::string findProgram(StringRef name, ArrayRef<std::string> folders) {
  SmallVector<StringRef> preferred(folders.begin(), folders.end());
  llvm::ErrorOr<std::string> path =
      llvm::sys::findProgramByName(name, preferred);
  if (!path)
    path = llvm::sys::findProgramByName(name);
  return path ? *path : "";
}

StringRef getLLVMToolsFolder() { return LOOPY_LLVM_TOOLS_FOLDER; }

Workspace::Workspace(Location loc) : loc(loc) {
  SmallString<128> path;
  if (std::error_code error =
          llvm::sys::fs::createUniqueDirectory("loopy", path))
    fail() << "cannot create a temporary folder: " << error.message();
  else
    folder = path.str();
}

Workspace::~Workspace() {
  if (!folder.empty())
    std::ignore = llvm::sys::fs::remove_directories(folder);
}

InFlightDiagnostic Workspace::fail() {
  hasFailed = true;
  return emitError(loc);
}

std::string Workspace::getPath(StringRef name) const {
  return (folder + "/" + name).str();
}

std::string Workspace::write(StringRef name, StringRef contents) {
  std::string path = getPath(name);
  if (hasFailed)
    return path;
  std::error_code error;
  llvm::raw_fd_ostream file(path, error);
  if (!error) {
    file << contents;
    file.close();
    error = file.error();
    file.clear_error();
  }
  if (error)
    fail() << "cannot write '" << path << "': " << error.message();
  return path;
}

void Workspace::run(ArrayRef<std::string> command) {
  if (hasFailed)
    return;
  std::string log = write("log", "");
  std::string reason;
  SmallVector<StringRef> words(command.begin(), command.end());
  if (llvm::sys::ExecuteAndWait(command.front(), words, std::nullopt,
                                {StringRef(), StringRef(log), StringRef(log)},
                                0, 0, &reason) == 0)
    return;
  InFlightDiagnostic error = fail();
  error << "'" << command.front() << "' failed";
  if (!reason.empty())
    error << ": " << reason;
  auto output = llvm::MemoryBuffer::getFile(log);
  if (output && (*output)->getBufferSize())
    error.attachNote() << (*output)->getBuffer().rtrim().str();
}

FailureOr<std::string> Workspace::read(StringRef name) {
  if (hasFailed)
    return failure();
  auto buffer = llvm::MemoryBuffer::getFile(getPath(name));
  if (!buffer)
    return LogicalResult(fail() << "cannot read '" << getPath(name)
                                << "': " << buffer.getError().message());
  return (*buffer)->getBuffer().str();
}

} // namespace mlir::loopy
