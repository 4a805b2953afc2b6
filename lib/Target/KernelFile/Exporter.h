// Writes one kernel or function as a block of a kernel file.

#ifndef LOOPY_LIB_TARGET_KERNELFILE_EXPORTER_H
#define LOOPY_LIB_TARGET_KERNELFILE_EXPORTER_H

#include "ExpressionPrinter.h"

namespace mlir::loopy::knl {

/// The lines from after `kernel NAME` up to `begin`. The body must have been
/// printed, so that `expressions` knows the external functions.
void printDeclarations(KernelOp kernel, ExpressionPrinter &expressions,
                       raw_ostream &output);

} // namespace mlir::loopy::knl

#endif
