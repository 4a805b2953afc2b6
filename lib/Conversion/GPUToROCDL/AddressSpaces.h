// Moves arrays to the address spaces that AMD's back end needs.

#ifndef LOOPY_LIB_CONVERSION_GPUTOROCDL_ADDRESSSPACES_H
#define LOOPY_LIB_CONVERSION_GPUTOROCDL_ADDRESSSPACES_H

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::loopy {

/// The lowered form leaves private arrays and tables in the default address
/// space, in which this back end cannot place anything.
void assignAddressSpaces(llvm::Module &module);

} // namespace mlir::loopy

#endif
