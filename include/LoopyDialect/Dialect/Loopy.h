// The loopy dialect: its attributes, types and ops.

#ifndef LOOPYDIALECT_DIALECT_LOOPY_H
#define LOOPYDIALECT_DIALECT_LOOPY_H

#include "LoopyDialect/Dialect/Layout.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/RegionKindInterface.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"

namespace mlir::presburger {
class PresburgerSet;
} // namespace mlir::presburger

#include "LoopyDialect/Dialect/LoopyDialect.h.inc"
#include "LoopyDialect/Dialect/LoopyEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "LoopyDialect/Dialect/LoopyAttributes.h.inc"

#define GET_TYPEDEF_CLASSES
#include "LoopyDialect/Dialect/LoopyTypes.h.inc"

#include "LoopyDialect/Dialect/LoopyInterfaces.h.inc"

#define GET_OP_CLASSES
#include "LoopyDialect/Dialect/LoopyOps.h.inc"

namespace mlir::loopy {

/// The op behind an iname, a variable handle or an instruction handle. Each is
/// null for any other value.
inline InameOp asIname(Value value) { return value.getDefiningOp<InameOp>(); }
inline VariableOp asVariable(Value value) {
  return value.getDefiningOp<VariableOp>();
}
inline InstructionOp asInstruction(Value value) {
  return value.getDefiningOp<InstructionOp>();
}

/// The op in `instruction` that the work-items of a group run together, or
/// null.
CollectiveOpInterface findGroupOperation(InstructionOp instruction);
/// Whether `op` is such an op.
bool spansGroup(Operation *op);

/// The user's name of an iname, a variable, an instruction or a rule.
StringRef nameOf(Value value);

} // namespace mlir::loopy

#endif
