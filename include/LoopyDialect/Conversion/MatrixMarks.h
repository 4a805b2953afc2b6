// What the versions of a launch for the matrix units tell later stages.

#ifndef LOOPYDIALECT_CONVERSION_MATRIXMARKS_H
#define LOOPYDIALECT_CONVERSION_MATRIXMARKS_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::loopy {

/// On a `gpu.func`: the host has chosen it for its arguments already.
constexpr StringLiteral specializedMark = "loopy.specialized";

/// On a `gpu.module`, its `gpu.binary` and its launches: it is for `sm_90a`
/// alone.
constexpr StringLiteral hopperMark = "loopy.hopper";

/// What the host calls for the device's multiprocessors. It gives 0 unless the
/// device runs such a module.
constexpr StringLiteral hopperUnitsFunction = "loopy.hopper_units";

/// On a `gpu.launch_func`: a dictionary for each `runtime::TensorMap`. On its
/// function: the positions of these parameters.
constexpr StringLiteral tensorMapsMark = "loopy.tensor_maps";

} // namespace mlir::loopy

#endif
