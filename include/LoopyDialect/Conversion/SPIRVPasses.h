// Declares the pass that lowers to SPIR-V.

#ifndef LOOPYDIALECT_CONVERSION_SPIRVPASSES_H
#define LOOPYDIALECT_CONVERSION_SPIRVPASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Conversion/SPIRVPasses.h.inc"

} // namespace mlir::loopy

#endif // LOOPYDIALECT_CONVERSION_SPIRVPASSES_H
