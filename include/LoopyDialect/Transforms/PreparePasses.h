// The stages before lowering, as passes.

#ifndef LOOPYDIALECT_TRANSFORMS_PREPAREPASSES_H
#define LOOPYDIALECT_TRANSFORMS_PREPAREPASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "LoopyDialect/Transforms/PreparePasses.h.inc"

} // namespace mlir::loopy

#endif
