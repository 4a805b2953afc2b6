// The options that every back end takes.

#ifndef LOOPYDIALECT_CONVERSION_TARGETOPTIONS_H
#define LOOPYDIALECT_CONVERSION_TARGETOPTIONS_H

#include <string>

namespace mlir::loopy {

struct TargetOptions {
  /// The processor; empty for the target's default.
  std::string chip;
  /// Allows reassociation and approximate math functions.
  bool fastMath = false;
  /// Treats denormal numbers as zero.
  bool flushDenormals = false;
  /// The name after `--target=`, for an output format that serves several.
  std::string target;
  /// Rounds each product before it is added.
  bool noFma = false;
};

} // namespace mlir::loopy

#endif
