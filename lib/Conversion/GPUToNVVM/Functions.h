// Fits device functions to what NVIDIA's chips allow and run fast.

#ifndef LOOPY_LIB_CONVERSION_GPUTONVVM_FUNCTIONS_H
#define LOOPY_LIB_CONVERSION_GPUTONVVM_FUNCTIONS_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::loopy {

constexpr int64_t maxStaticLocalBytes = 48 * 1024;

/// Raises `most` to the bytes of the function's arguments. Fails if those are
/// more than the chip allows.
LogicalResult measureArguments(gpu::GPUFuncOp function, StringRef chip,
                               int64_t allowed, int64_t &most);

/// Tells the assembler how many groups must fit on a multiprocessor.
void boundRegisters(gpu::GPUFuncOp function);

/// Has short loops over local arrays unrolled, so that the loads of successive
/// iterations merge. LLVM unrolls the shortest loops fully by itself.
void unrollOverLocalArrays(gpu::GPUFuncOp function);

/// Turns local arrays beyond the static limit into views of memory that the
/// function's launches request.
void requestLocalMemoryAtLaunch(gpu::GPUFuncOp function);

/// Makes the pointers that `tensorMapsMark` lists parameters of 128 bytes.
void passTensorMapsByValue(LLVM::LLVMFuncOp function);

} // namespace mlir::loopy

#endif
