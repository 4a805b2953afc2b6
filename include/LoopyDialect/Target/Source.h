// Writes lowered kernels as C, OpenMP, OpenACC, CUDA, HIP or OpenCL source.

#ifndef LOOPYDIALECT_TARGET_SOURCE_H
#define LOOPYDIALECT_TARGET_SOURCE_H

#include "LoopyDialect/Conversion/WorkItemMarks.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::loopy {

enum class SourceLanguage : uint8_t { C, OpenMP, OpenACC, CUDA, HIP, OpenCL };

struct SourceOptions {
  SourceLanguage language = SourceLanguage::C;
  /// With OpenMP, runs launches on a `target` device and not on host threads.
  bool offload = false;
  /// Treats denormal numbers as zero. Host code sets that mode and restores the
  /// caller's. For device code, a comment gives the compiler's flag.
  bool flushDenormals = false;
  /// Rounds each product before it is added.
  bool noFma = false;
};

/// On a function's argument: the integers are unsigned to the caller.
constexpr StringLiteral unsignedAttrName = "loopy.unsigned";

/// On an array argument: its number of elements, as an affine map with one
/// symbol for each argument. Offloaded code needs it, and takes one more
/// parameter for each array that lacks it.
constexpr StringLiteral lengthAttrName = "loopy.length";

/// On an array argument: all of it is written and none is read.
constexpr StringLiteral overwrittenAttrName = "loopy.overwritten";

/// Writes `module`, which is in `scf` form for C, OpenMP and OpenACC and in
/// `gpu` form otherwise. The module is rewritten on the way. If it holds
/// something that the language cannot express, that is reported and nothing is
/// written.
LogicalResult emitSource(ModuleOp module, const SourceOptions &options,
                         raw_ostream &os);

} // namespace mlir::loopy

#endif // LOOPYDIALECT_TARGET_SOURCE_H
