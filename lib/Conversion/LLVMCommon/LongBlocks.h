// Keeps LLVM's code generator linear in the length of a basic block.

#ifndef LOOPY_LIB_CONVERSION_LLVMCOMMON_LONGBLOCKS_H
#define LOOPY_LIB_CONVERSION_LLVMCOMMON_LONGBLOCKS_H

namespace llvm {
class Function;
} // namespace llvm

namespace mlir::loopy {

/// Cuts each very long block into pieces, and passes the values that outlive a
/// piece through the stack. Most would be spilled anyway, but only after the
/// scheduler and the register allocator had taken quadratic time over them.
/// The optimizer would undo this, so it comes last.
void cutLongBlocks(llvm::Function &function);

/// Whether that has happened anywhere in `module`.
bool hasCutBlocks(const llvm::Module &module);

} // namespace mlir::loopy

#endif
