// Gives signatures the formulas from which `loopy-run --bench` reports rates.

#ifndef LOOPYDIALECT_LIB_TARGET_LIBRARY_KERNELWORK_H
#define LOOPYDIALECT_LIB_TARGET_LIBRARY_KERNELWORK_H

#include "KernelSignature.h"

namespace mlir::loopy {

/// Prepares the kernels of `module`, as lowering is about to, and counts their
/// FLOPs and bytes. A count without an upper bound is left out, so this fails
/// only where lowering would.
LogicalResult addWork(ModuleOp module, Signatures &signatures);

} // namespace mlir::loopy

#endif
