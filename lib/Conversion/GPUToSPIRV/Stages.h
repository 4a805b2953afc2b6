// The stages that turn copies of `gpu.func`s inside a `spirv.module` into
// SPIR-V, in the order in which they run.

#ifndef LOOPYDIALECT_CONVERSION_GPUTOSPIRV_STAGES_H
#define LOOPYDIALECT_CONVERSION_GPUTOSPIRV_STAGES_H

#include "../MathLibrary/Term.h"
#include "LoopyDialect/Conversion/GPUToSPIRV.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"

namespace mlir::loopy::shader {

using mathlib::Term;
using mathlib::Terms;

/// The state of one translation.
struct Translation {
  SPIRVOptions options;
  spirv::ModuleOp module;
  llvm::StringMap<spirv::GlobalVariableOp> globals;
  /// The contents of the table behind each `memref.get_global`.
  DenseMap<Operation *, DenseElementsAttr> tableContents;
  /// Where each table lies in `result.tables`.
  DenseMap<Attribute, int64_t> tableOffsets;
  /// Everything but the bytes.
  SPIRVBinary result;

  bool isVulkan() const {
    return options.environment == SPIRVEnvironment::Vulkan;
  }
};

/// Reports that `op` has no translation.
InFlightDiagnostic refuse(Operation *op);

/// Replaces each vector op by one scalar op for each lane.
LogicalResult scalarizeVectors(gpu::GPUFuncOp kernel);

/// Turns each `memref.atomic_rmw` that has no instruction into a generic one.
void generalizeAtomics(gpu::GPUFuncOp kernel, bool nativeFloatAtomics);

/// Computes f16 and bf16 arithmetic in f32.
void widenNarrowFloats(gpu::GPUFuncOp kernel);

/// Replaces the math functions that the environment lacks, or has only with low
/// precision, by calls to definitions that are added to the module.
LogicalResult defineMathFunctions(spirv::ModuleOp module,
                                  Translation &translation);

/// Leaves only the integer divisions that drivers get right.
void expandDivisions(spirv::ModuleOp module, Translation &translation);

/// Expands the `arith` ops that upstream does not convert faithfully, and fuses
/// the multiplications and additions that allow it.
void expandArithmetic(spirv::ModuleOp module, Translation &translation);

/// The type that holds a scalar: i64 for `index`, i16 for f16 and bf16.
Type getDeviceType(Type type);

/// Gives every scalar its device type.
void assignDeviceTypes(spirv::ModuleOp module);

/// Replaces `kernel` by an entry point that is free of `gpu` and `memref` ops.
LogicalResult convertKernel(gpu::GPUFuncOp kernel, Translation &translation);

/// Replaces the `scf` ops by SPIR-V's structured control flow.
void convertControlFlow(spirv::FuncOp function);

/// Declares the capabilities and float behaviour that the finished module
/// relies on, and lists the features in the result.
void declareRequirements(spirv::ModuleOp module, Translation &translation);

/// Writes the finished module to the bytes of the result.
LogicalResult serialize(Translation &translation);

/// A new variable in the function that holds the insertion point of `b`.
Value createVariable(ImplicitLocOpBuilder &b, Type type,
                     Attribute contents = {});

} // namespace mlir::loopy::shader

#endif // LOOPYDIALECT_CONVERSION_GPUTOSPIRV_STAGES_H
