// Lowers a launch that `--use-matrix-units` has marked.

#ifndef LOOPY_LIB_CONVERSION_MATRIXUNITS_MATRIXLAUNCH_H
#define LOOPY_LIB_CONVERSION_MATRIXUNITS_MATRIXLAUNCH_H

#include "../LoopyToGPU/DeviceEmitter.h"

namespace mlir::loopy {

/// Where the host stands, and where the functions of a launch go.
struct LaunchSite {
  EntryEmitter &host;
  const StorageMap &storages;
  const DeviceOptions &options;
  /// What the names of the functions start with.
  std::string name;
  Location loc;
  ArrayRef<Value> hostLoops;
  /// The symbols of the `gpu.module` for all devices, or of Hopper's own.
  function_ref<SymbolTable &(bool isForHopper)> getSymbols;
  /// Builds the launch as its schedule has it.
  function_ref<void()> emitPlain;
};

/// Builds the versions of `step` for the matrix units, and the host's choice
/// among them. If it has no mark, or after a remark on why they cannot be used,
/// it builds the plain launch.
void emitLaunchOnMatrixUnits(const LaunchSite &site, const Step &step);

} // namespace mlir::loopy

#endif
