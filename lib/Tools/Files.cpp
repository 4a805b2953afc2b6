// Reads the commands' input and writes their output.

#include "LoopyDialect/Runtime/ByteOrderMark.h"
#include "LoopyDialect/Target/KernelFile.h"
#include "LoopyDialect/Tools/Driver.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/LineIterator.h"
#include "llvm/Support/WithColor.h"

namespace mlir::loopy {

bool isKernelFile(const llvm::MemoryBuffer &buffer) {
  StringRef name = buffer.getBufferIdentifier();
  if (name.ends_with(".knl") || name.ends_with(".mlir"))
    return name.ends_with(".knl");
  for (llvm::line_iterator line(buffer); !line.is_at_end(); ++line) {
    StringRef text = StringRef(runtime::withoutByteOrderMark(*line)).ltrim();
    if (!text.empty() && text[0] != '#')
      return text.starts_with("kernel") || text.starts_with("function");
  }
  return false;
}

OwningOpRef<ModuleOp>
loadModule(const std::shared_ptr<llvm::SourceMgr> &sources,
           MLIRContext *context, ArrayRef<std::string> argumentTypes) {
  const llvm::MemoryBuffer &input =
      *sources->getMemoryBuffer(sources->getMainFileID());
  if (isKernelFile(input))
    return importKernelFile(input.getBuffer(), input.getBufferIdentifier(),
                            context, argumentTypes);
  if (!argumentTypes.empty()) {
    emitError(FileLineColLoc::get(context, input.getBufferIdentifier(), 1, 1))
        << "only a .knl file can leave the types of its arguments open";
    return nullptr;
  }
  return parseSourceFile<ModuleOp>(sources, context);
}

LogicalResult checkIsNoInput(StringRef output, ArrayRef<std::string> inputs) {
  if (output == "-" || !llvm::sys::fs::is_regular_file(output))
    return success();
  for (StringRef input : inputs)
    if (llvm::sys::fs::equivalent(output,
                                  input == "-" ? "/dev/stdin" : input)) {
      llvm::WithColor::error()
          << "the output '" << output << "' would replace the input '" << input
          << "'\n";
      llvm::WithColor::note() << "name another file with -o\n";
      return failure();
    }
  return success();
}

/// Writes a draft that has the group and the mode of `path`, and renames it.
static llvm::Error replaceFile(StringRef path,
                               function_ref<llvm::Error(raw_ostream &)> write) {
  namespace fs = llvm::sys::fs;
  fs::file_status old;
  bool exists = !fs::status(path, old);
  llvm::Expected<fs::TempFile> draft = fs::TempFile::create(
      path + ".temp-%%%%%%",
      exists ? old.permissions() : fs::all_read | fs::all_write);
  if (!draft)
    return draft.takeError();
  if (exists) {
    // Only root may give a file away, but its owner may choose the group.
    for (uint32_t user : {uint32_t(-1), old.getUser()})
      std::ignore = fs::changeFileOwnership(draft->FD, user, old.getGroup());
    std::ignore = fs::setPermissions(draft->FD, old.permissions());
  }
  llvm::raw_fd_ostream stream(draft->FD, /*shouldClose=*/false);
  if (llvm::Error error = write(stream))
    return llvm::joinErrors(std::move(error), draft->discard());
  return draft->keep(path);
}

/// Like `llvm::writeToOutput`, which would reset a file's mode, and put a file
/// in place of a pipe, a device or a symbolic link.
static llvm::Error
writeThrough(StringRef path, function_ref<llvm::Error(raw_ostream &)> write) {
  if (path == "-" || path == "/dev/null")
    return llvm::writeToOutput(path, write);
  if (bool isOther = false;
      !llvm::sys::fs::is_other(path, isOther) && isOther) {
    std::error_code code;
    llvm::raw_fd_ostream stream(path, code);
    return code ? llvm::errorCodeToError(code) : write(stream);
  }
  SmallString<128> file;
  return replaceFile(llvm::sys::fs::real_path(path, file) ? path : file.str(),
                     write);
}

LogicalResult writeOutput(StringRef path,
                          function_ref<LogicalResult(raw_ostream &)> write) {
  bool wasReported = false;
  llvm::Error error = writeThrough(path, [&](raw_ostream &stream) {
    wasReported = failed(write(stream));
    stream.flush();
    std::error_code code;
    if (wasReported) {
      code = std::make_error_code(std::errc::operation_canceled);
    } else if (path != "/dev/null") {
      auto &file = static_cast<llvm::raw_fd_ostream &>(stream);
      code = file.error();
      file.clear_error();
    }
    return llvm::errorCodeToError(code);
  });
  if (!error)
    return success();
  std::string cause = llvm::toString(std::move(error));
  if (!wasReported)
    llvm::WithColor::error()
        << "cannot write '" << path << "': " << cause << "\n";
  return failure();
}

} // namespace mlir::loopy
