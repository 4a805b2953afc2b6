// Replaces a module's kernels by functions, and their uses by calls.

#include "Emitter.h"
#include "IntegerWidths.h"
#include "Invocation.h"
#include "LongSums.h"
#include "LoopyDialect/Analysis/Contraction.h"
#include "LoopyDialect/Analysis/IslLimit.h"
#include "LoopyDialect/Conversion/BoundsChecks.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Dialect/Externals.h"
#include "LoopyDialect/Transforms/Prepare.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::loopy {

void insertLoweredDialects(DialectRegistry &registry) {
  registry.insert<LoopyDialect, cf::ControlFlowDialect, func::FuncDialect,
                  gpu::GPUDialect, LLVM::LLVMDialect, memref::MemRefDialect,
                  omp::OpenMPDialect, vector::VectorDialect>();
}

static MemRefType flatType(VariableOp variable) {
  return MemRefType::get(ShapedType::kDynamic, storedType(variable.getDtype()));
}

static func::FuncOp createEntryFunction(KernelOp kernel) {
  Builder builder(kernel.getContext());
  auto function = func::FuncOp::create(kernel.getLoc(), kernel.getSymName(),
                                       builder.getFunctionType({}, {}));
  function.setVisibility(kernel.getVisibility());
  Block *entry = function.addEntryBlock();
  for (VariableOp variable : kernel.getArguments()) {
    auto add = [&](Type type, StringRef suffix) {
      entry->addArgument(
          type, NameLoc::get(builder.getStringAttr(variable.getName() + suffix),
                             variable.getLoc()));
    };
    if (!variable.isScalarArgument())
      add(flatType(variable), "");
    else if (!isa<ComplexType>(variable.getDtype()))
      add(storedType(variable.getDtype()), "");
    else
      for (StringRef suffix : {"_re", "_im"})
        add(storedType(variable.getDtype()), suffix);
  }
  function.setFunctionType(
      builder.getFunctionType(entry->getArgumentTypes(), {}));
  return function;
}

static LogicalResult lowerKernel(KernelOp kernel, func::FuncOp function,
                                 SymbolTable &symbols, EmitKernel emit,
                                 const PlanOptions &options,
                                 AdaptKernel adapt) {
  if (failed(finalizeKernel(kernel)))
    return failure();
  for (InameOp iname : kernel.getOps<InameOp>())
    if (iname->hasAttr(matrixMark) && !options.knowsMatrixUnits)
      emitRemark(iname.getLoc())
          << "the matrix units are not used: this target has none";
  KernelSets sets(kernel);
  if (adapt)
    adapt(sets);
  chooseIntegerWidths(sets);
  LongSums sums(sets);
  StorageMap storages;
  if (failed(storages.build(kernel)))
    return failure();
  FailureOr<std::vector<Step>> steps = planKernel(sets, options);
  if (failed(steps))
    return failure();
  sums.addSteps(*steps);
  return emit(kernel, function, symbols, storages, *steps);
}

LogicalResult lowerKernels(ModuleOp module, EmitKernel emit,
                           const PlanOptions &options, AdaptKernel adapt) {
  auto kernels = llvm::to_vector(module.getOps<KernelOp>());
  if (kernels.empty())
    return success();
  module.getContext()
      ->loadDialect<cf::ControlFlowDialect, func::FuncDialect, gpu::GPUDialect,
                    LLVM::LLVMDialect, memref::MemRefDialect,
                    vector::VectorDialect>();

  SymbolTable symbols(module);
  SmallVector<std::pair<InvokeOp, KernelOp>> uses;
  module.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto use = dyn_cast<InvokeOp>(op))
      uses.emplace_back(use, symbols.lookup<KernelOp>(use.getCallee()));
    return isa<KernelOp, ModuleOp>(op) ? WalkResult::skip()
                                       : WalkResult::advance();
  });

  // Lowering declares each under its own name.
  for (KernelOp kernel : kernels)
    if (kernel->hasAttr(externalMark))
      symbols.remove(kernel);

  SmallVector<OwningOpRef<func::FuncOp>> functions;
  for (KernelOp kernel : kernels) {
    functions.emplace_back(kernel.getFunction() ? nullptr
                                                : createEntryFunction(kernel));
    if (functions.back() && failed(withinIslLimit(kernel, [&] {
          return lowerKernel(kernel, *functions.back(), symbols, emit, options,
                             adapt);
        })))
      return failure();
  }
  DenseSet<Operation *> onDevice;
  for (auto [kernel, function] : llvm::zip(kernels, functions))
    if (function)
      function->walk(
          [&, op = kernel](gpu::LaunchFuncOp) { onDevice.insert(op); });
  SmallVector<InvokeOp> launches;
  for (auto &[use, kernel] : uses) {
    use = bufferizeInvocation(use, kernel, onDevice.contains(kernel));
    use.markReadOnly(kernel);
    if (onDevice.contains(kernel))
      launches.push_back(use);
  }
  if (failed(placeOnDevice(launches)))
    return failure();
  for (auto [use, kernel] : uses) {
    if (failed(buildCall(use, kernel, onDevice.contains(kernel))))
      return failure();
    use.erase();
  }
  for (auto [kernel, function] : llvm::zip(kernels, functions)) {
    if (function)
      OpBuilder(kernel).insert(function.release());
    kernel.erase();
  }
  hoistBoundsChecks(module);
  mergeBoundsChecks(module);
  return success();
}

} // namespace mlir::loopy
