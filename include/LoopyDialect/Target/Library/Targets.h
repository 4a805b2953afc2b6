// The tables behind `--target=` and `--emit=`: one row for each kind of device,
// and one for each kind of output other than a library.

#ifndef LOOPYDIALECT_TARGET_LIBRARY_TARGETS_H
#define LOOPYDIALECT_TARGET_LIBRARY_TARGETS_H

#include "LoopyDialect/Conversion/TargetOptions.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringMap.h"

#include <string>
#include <vector>

namespace mlir::loopy {

/// What a target's driver gets as its `runtime::Program`.
struct DeviceCode {
  struct Image {
    std::string name;
    std::string bytes;
  };

  /// Any bytes, under names that the driver knows.
  std::vector<Image> images;
  /// The local memory of each device function that uses any.
  llvm::StringMap<int64_t> localBytes;

  /// For a CPU target with a compiler of its own: an object file that replaces
  /// the host functions, the symbol in it for each of them, and link flags.
  /// Each takes the runtime's `Call *`, and then the kernel's arguments.
  std::string hostObject;
  llvm::StringMap<std::string> hostSymbols;
  std::vector<std::string> linkFlags;
};

struct Target {
  static constexpr StringLiteral cpuDriver = "loopyCreateCpuDriver";

  StringRef name;
  /// The symbol of the `runtime::DriverFactory`.
  StringRef driverFactory;
  /// Lowers the module in place, unless that has been done, and compiles its
  /// device code. The host functions must be left with their `gpu.launch_func`
  /// ops, from which `runtime::Function`s are derived; all else that belongs to
  /// the device is dropped afterwards.
  FailureOr<DeviceCode> (*compile)(ModuleOp, const TargetOptions &);

  bool runsOnHost() const { return driverFactory == cpuDriver; }
};

struct OutputFormat {
  StringRef name;
  /// Lowers the module in place, as far as needed, and writes it.
  LogicalResult (*emit)(ModuleOp, const TargetOptions &, raw_ostream &);
};

ArrayRef<Target> getTargets();
ArrayRef<OutputFormat> getOutputFormats();

/// The chip of this machine's NVIDIA GPU; empty if it has none.
std::string findLocalChip(Location loc);

/// The target of that name, or null.
const Target *findTarget(StringRef name);

} // namespace mlir::loopy

#endif
