// Reads and writes `.knl` files.

#ifndef LOOPYDIALECT_TARGET_KERNELFILE_H
#define LOOPYDIALECT_TARGET_KERNELFILE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace mlir::loopy {

/// The verified kernels and functions that `text` defines, with all that it
/// leaves open inferred. Null after an error, which is located in `fileName`.
/// Each of `argumentTypes` is `name:dtype`, for an argument that has no type.
OwningOpRef<ModuleOp>
importKernelFile(StringRef text, StringRef fileName, MLIRContext *context,
                 ArrayRef<std::string> argumentTypes = {});

/// An argument of an entry point that has no type and is no parameter.
struct OpenArgument {
  std::string kernel, name;
  /// The type of an argument that is no input can be inferred.
  bool isInput;
};

FailureOr<std::vector<OpenArgument>>
findOpenArguments(StringRef text, StringRef fileName, MLIRContext *context);

/// Writes the kernels and functions of `module` as text that imports with the
/// same meaning. A loop tree is left out. On failure nothing is written.
LogicalResult exportKernelFile(ModuleOp module, raw_ostream &output);

} // namespace mlir::loopy

#endif
