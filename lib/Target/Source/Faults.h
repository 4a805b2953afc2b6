// How emitted source tells of an access outside an array.

#ifndef LOOPY_TARGET_SOURCE_FAULTS_H
#define LOOPY_TARGET_SOURCE_FAULTS_H

#include "Language.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::loopy::source {

/// Whether a check needs the length of an array whose first extent is `?`.
bool checksLengths(func::FuncOp function);

/// Adds a last parameter for each array of unknown length, for such checks.
void addLengthParameters(func::FuncOp function);

/// Clears the records of `recordFaults`, and gives the checks their lengths:
/// from parameters in offloaded code, and else none that could be exceeded.
void prepareFaults(ModuleOp module, const Language &language);

/// The record of a C function, or null.
Value findFaultRecord(Operation *function);

/// `text` as a string literal that `Code` does not break.
std::string quote(StringRef text);

/// Writes what the checks of `module` need ahead of its functions: a header, or
/// the meaning of each number.
void printFaultPrelude(ModuleOp module, const Language &language,
                       raw_ostream &os);

} // namespace mlir::loopy::source

#endif // LOOPY_TARGET_SOURCE_FAULTS_H
