// What the commands share: registration, and reading and writing files.

#ifndef LOOPYDIALECT_TOOLS_DRIVER_H
#define LOOPYDIALECT_TOOLS_DRIVER_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir {
class PassManager;
} // namespace mlir

namespace mlir::loopy {

/// Registers the project's passes and upstream's with the global registry.
void registerCommandPasses();

/// Adds the loopy dialect and all of upstream's, with their extensions.
void registerCommandDialects(DialectRegistry &registry);

/// Whether `buffer` holds a `.knl` file: by its name, or else by its first
/// word.
bool isKernelFile(const llvm::MemoryBuffer &buffer);

/// Reads the main buffer of `sources` as `.knl`, MLIR text or bytecode.
/// `argumentTypes` are those of `importKernelFile`.
OwningOpRef<ModuleOp>
loadModule(const std::shared_ptr<llvm::SourceMgr> &sources,
           MLIRContext *context, ArrayRef<std::string> argumentTypes = {});

/// Replaces the full verification after each pass. Of a module of kernels it
/// checks declarations, dependencies and inames, but not each expression.
void verifyOutlinesBetweenPasses(PassManager &passes);

/// Prints an error if `output` is, under any name, one of the files `inputs`.
/// Among those, `-` is standard input.
LogicalResult checkIsNoInput(StringRef output, ArrayRef<std::string> inputs);

/// Writes `path`, or standard output for `-`. An existing file keeps its mode,
/// and stays as it was if `write` or the disk fails. The latter is printed.
LogicalResult writeOutput(StringRef path,
                          function_ref<LogicalResult(raw_ostream &)> write);

} // namespace mlir::loopy

#endif
