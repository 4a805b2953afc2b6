// What the checks of parallel inames share.

#ifndef LOOPY_LIB_ANALYSIS_CHECKS_PARALLEL_H
#define LOOPY_LIB_ANALYSIS_CHECKS_PARALLEL_H

#include "LoopyDialect/Analysis/Checks.h"

namespace mlir::loopy {

inline AddressSpace spaceOf(const Access &access) {
  return VariableOp(access.variable).getEffectiveSpace();
}

inline SmallVector<Value> inamesWhere(InstructionOp instruction,
                                      bool (InameOp::*test)()) {
  return llvm::filter_to_vector(instruction.getWithin(), [&](Value iname) {
    return (asIname(iname).*test)();
  });
}

} // namespace mlir::loopy

#endif
