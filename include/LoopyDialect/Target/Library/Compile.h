// Compiles a module's kernels to a shared library and its C header.

#ifndef LOOPYDIALECT_TARGET_LIBRARY_COMPILE_H
#define LOOPYDIALECT_TARGET_LIBRARY_COMPILE_H

#include "LoopyDialect/Target/Library/History.h"
#include "LoopyDialect/Target/Library/Targets.h"

namespace mlir::loopy {

struct LibraryOptions : TargetOptions {
  /// If the module has been lowered already, a copy from before that. Without
  /// one, each array of a lowered function is flat and of unknown size.
  ModuleOp beforeLowering;
  /// If set, the library also holds a sequential reference for the CPU, which
  /// `loopy-run --check` runs.
  const History *history = nullptr;
  /// The C files, objects and libraries that define external functions.
  ArrayRef<std::string> linkedFiles = {};
  /// Whether to find `includedFiles`, which takes runs of the preprocessor.
  bool findsIncludes = false;
};

struct CompiledLibrary {
  /// The bytes of the shared library.
  std::string sharedObject;
  std::string header;
  /// What the linked source files and `LOOPY_CFLAGS` include.
  std::vector<std::string> includedFiles;
};

/// Whether `text` is a header that `compileLibrary` has made.
bool isGeneratedHeader(StringRef text);

/// Lowers `module`, which is of no use afterwards, and links it with the
/// runtime. The linker is run through `LOOPY_CC`, or else `cc`.
FailureOr<CompiledLibrary> compileLibrary(ModuleOp module,
                                          const LibraryOptions &options);

} // namespace mlir::loopy

#endif
