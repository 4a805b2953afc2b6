// Divides by a square root with one test for special operands instead of two.

#ifndef LOOPY_LIB_CONVERSION_GPUTONVVM_ROOTQUOTIENTS_H
#define LOOPY_LIB_CONVERSION_GPUTONVVM_ROOTQUOTIENTS_H

namespace mlir::loopy {

class CodeGenerator;

/// Expands each `a / sqrt(x)` in `float`. The root and the
/// quotient are each still rounded correctly.
void expandRootQuotients(CodeGenerator &generator);

} // namespace mlir::loopy

#endif
