// The passes that lower kernels all the way to a `gpu.binary`.

#ifndef LOOPYDIALECT_CONVERSION_BINARYPASSES_H
#define LOOPYDIALECT_CONVERSION_BINARYPASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Conversion/BinaryPasses.h.inc"

} // namespace mlir::loopy

#endif
