// The part of a library that runs on the host: its steps, in order.

#ifndef LOOPY_LIB_TARGET_LIBRARY_HOSTCODE_H
#define LOOPY_LIB_TARGET_LIBRARY_HOSTCODE_H

#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "LoopyDialect/Runtime/Description.h"
#include "LoopyDialect/Target/Library/Targets.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <set>

namespace mlir::loopy {

/// A function that host code calls to reach the runtime. It is declared in
/// MLIR and defined in LLVM IR. Like every function of the host code, it takes
/// the runtime's `Call` first.
struct RuntimeStub {
  enum class Kind {
    /// Takes a number of bytes, and gives an array.
    Allocate,
    /// Takes an array.
    Release,
    /// Takes six sizes, then the arguments of the device function `function`.
    Launch,
    /// Takes a number of groups, then what `body` takes after its range.
    RunGroups,
    /// Gives the record that a failed check of bounds writes to.
    FaultRecord,
    /// Takes the position of an argument, and gives its size in bytes.
    ArrayBytes,
    /// Gives what `hopperUnitsFunction` stands for.
    HopperUnits
  };

  Kind kind;
  std::string name;
  size_t function = 0;
  std::string body;
};

/// What a library is built from. The description is completed on the way.
struct LibraryParts {
  const Target &target;
  DeviceCode code;
  runtime::Description description;
  /// Whether it is the second library in its shared object, for `--check`.
  bool isReference = false;
  std::vector<RuntimeStub> stubs;
  /// The kernels that need nothing of the runtime, and can be called without
  /// it.
  std::set<std::string> standalone;
};

/// The symbol of a kernel's host function. It cannot clash with a C name.
std::string getHostName(StringRef kernel);

/// Drops what the entry points do not need on the host, renames the rest, and
/// gives each function the `Call` parameter.
LogicalResult isolateHostCode(ModuleOp module, const LibraryParts &parts);

/// Moves the body of each outermost `scf.parallel` to a function that runs a
/// range of its iterations, and calls a stub in its place.
void outlineParallelLoops(ModuleOp module, LibraryParts &parts);

/// Replaces launches and allocations by calls of stubs.
LogicalResult callRuntime(ModuleOp module, LibraryParts &parts);

/// Declares `stub` after the function around the builder's position, and calls
/// it with that function's `Call` and `operands`.
func::CallOp callStub(ImplicitLocOpBuilder &b, const RuntimeStub &stub,
                      TypeRange results, ValueRange operands,
                      LibraryParts &parts);

/// Defines the stubs, the `loopy_library`, and the functions that give it.
LogicalResult addLibraryData(llvm::Module &module, LibraryParts &parts,
                             Location loc);

/// All of the above, then optimization.
LogicalResult buildHostCode(ModuleOp module, LibraryParts &parts,
                            const TargetOptions &options,
                            CodeGenerator &generator);

} // namespace mlir::loopy

#endif
