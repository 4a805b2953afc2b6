// Compiles a module's kernels to a shared library and its C header.

#ifndef LOOPYDIALECT_TARGET_LIBRARY_COMPILE_H
#define LOOPYDIALECT_TARGET_LIBRARY_COMPILE_H

#include "LoopyDialect/Target/Library/Targets.h"

namespace mlir::loopy {

struct LibraryOptions : TargetOptions {
  /// If the module has been lowered already, a copy from before that. Without
  /// one, each array of a lowered function is flat and of unknown size.
  ModuleOp beforeLowering;
  /// If set, a copy from before any pass. The library then also holds a
  /// sequential reference for the CPU, which `loopy-run --check` runs.
  ModuleOp asWritten;
  /// The C files, objects and libraries that define external functions.
  ArrayRef<std::string> linkedFiles = {};
};

struct CompiledLibrary {
  /// The bytes of the shared library.
  std::string sharedObject;
  std::string header;
};

/// Lowers `module`, which is of no use afterwards, and links it with the
/// runtime. The linker is run through `LOOPY_CC`, or else `cc`.
FailureOr<CompiledLibrary> compileLibrary(ModuleOp module,
                                          const LibraryOptions &options);

} // namespace mlir::loopy

#endif
