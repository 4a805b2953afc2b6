// Reads the commands' input and writes their output.

#include "LoopyDialect/Target/KernelFile.h"
#include "LoopyDialect/Tools/Driver.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/LineIterator.h"
#include "llvm/Support/WithColor.h"

namespace mlir::loopy {

bool isKernelFile(const llvm::MemoryBuffer &buffer) {
  StringRef name = buffer.getBufferIdentifier();
  if (name.ends_with(".knl") || name.ends_with(".mlir"))
    return name.ends_with(".knl");
  for (llvm::line_iterator line(buffer); !line.is_at_end(); ++line) {
    StringRef text = line->ltrim("\xEF\xBB\xBF \t\r");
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

LogicalResult writeOutput(StringRef path,
                          function_ref<LogicalResult(raw_ostream &)> write) {
  bool wasReported = false;
  llvm::Error error = llvm::writeToOutput(path, [&](raw_ostream &stream) {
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
