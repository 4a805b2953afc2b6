// Functions whose code is linked in.

#ifndef LOOPYDIALECT_DIALECT_EXTERNALS_H
#define LOOPYDIALECT_DIALECT_EXTERNALS_H

#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

/// On a function without instructions, and on the `func.func` that lowering
/// declares for it or for an external `loopy.math`.
constexpr StringLiteral externalMark = "loopy.external";

/// The call that `instruction` consists of, or null.
inline CallOp getCall(InstructionOp instruction) {
  Block *body = instruction.getBody();
  return body->empty() ? CallOp() : dyn_cast<CallOp>(body->back());
}

/// Such a call is never inlined, and stays until code is made.
inline bool isExternal(CallOp call) {
  return call.getCalleeOp()->hasAttr(externalMark);
}

} // namespace mlir::loopy

#endif
