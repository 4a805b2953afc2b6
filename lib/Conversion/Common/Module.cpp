// Replaces a module's kernels by functions, and their uses by calls.

#include "Emitter.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Transforms/Prepare.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::loopy {

void insertLoweredDialects(DialectRegistry &registry) {
  registry.insert<LoopyDialect, func::FuncDialect, gpu::GPUDialect,
                  LLVM::LLVMDialect, memref::MemRefDialect, omp::OpenMPDialect,
                  vector::VectorDialect>();
}

static MemRefType flatType(VariableOp variable) {
  return MemRefType::get(ShapedType::kDynamic, storedType(variable.getDtype()));
}

static func::FuncOp createEntryFunction(KernelOp kernel) {
  Builder builder(kernel.getContext());
  auto function = func::FuncOp::create(kernel.getLoc(), kernel.getSymName(),
                                       builder.getFunctionType({}, {}));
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

static LogicalResult checkInvocation(InvokeOp use, KernelOp kernel) {
  for (auto [variable, value] :
       llvm::zip(kernel.getArguments(), use.getArguments())) {
    auto type = dyn_cast<MemRefType>(value.getType());
    if (type && (!type.getLayout().isIdentity() || type.getMemorySpace() ||
                 type.getElementType() != storedType(variable.getDtype())))
      return emitError(use.getLoc())
             << "cannot pass " << type << " for '" << variable.getName()
             << "': an array must be contiguous, in the default memory space, "
                "and hold "
                "neither i1 nor complex numbers";
    if (type &&
        (variable.getAxes() || variable.getStrides() || variable.getOffset()))
      return emitError(use.getLoc())
             << "cannot pass " << type << " for '" << variable.getName()
             << "', which has a layout of its own";
  }
  return success();
}

static void replaceByCall(InvokeOp use, KernelOp kernel) {
  OpBuilder builder(use);
  Location loc = use.getLoc();
  SmallVector<Value> operands;
  for (auto [variable, value] :
       llvm::zip(kernel.getArguments(), use.getArguments())) {
    if (auto type = dyn_cast<MemRefType>(value.getType())) {
      Value size = arith::ConstantIndexOp::create(builder, loc, 1);
      for (int64_t axis = 0; axis < type.getRank(); ++axis)
        size = builder.createOrFold<arith::MulIOp>(
            loc, size, builder.createOrFold<memref::DimOp>(loc, value, axis));
      operands.push_back(memref::ReinterpretCastOp::create(
          builder, loc, flatType(variable), value, builder.getIndexAttr(0),
          ArrayRef<OpFoldResult>{size},
          ArrayRef<OpFoldResult>{builder.getIndexAttr(1)}));
    } else if (isa<ComplexType>(value.getType())) {
      operands.push_back(complex::ReOp::create(builder, loc, value));
      operands.push_back(complex::ImOp::create(builder, loc, value));
    } else {
      operands.push_back(
          value.getType().isInteger(1)
              ? arith::ExtUIOp::create(builder, loc, builder.getI8Type(), value)
              : value);
    }
  }
  func::CallOp::create(builder, loc, use.getCallee(), TypeRange(), operands);
  use.erase();
}

static LogicalResult lowerKernel(KernelOp kernel, func::FuncOp function,
                                 SymbolTable &symbols, EmitKernel emit) {
  StorageMap storages;
  if (failed(finalizeKernel(kernel)) || failed(storages.build(kernel)))
    return failure();
  KernelSets sets(kernel);
  FailureOr<std::vector<Step>> steps = planKernel(sets);
  return success(succeeded(steps) &&
                 succeeded(emit(kernel, function, symbols, storages, *steps)));
}

LogicalResult lowerKernels(ModuleOp module, EmitKernel emit) {
  auto kernels = llvm::to_vector(module.getOps<KernelOp>());
  if (kernels.empty())
    return success();
  module.getContext()
      ->loadDialect<func::FuncDialect, gpu::GPUDialect, LLVM::LLVMDialect,
                    memref::MemRefDialect, vector::VectorDialect>();

  SymbolTable symbols(module);
  SmallVector<std::pair<InvokeOp, KernelOp>> uses;
  module.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto use = dyn_cast<InvokeOp>(op))
      uses.emplace_back(use, symbols.lookup<KernelOp>(use.getCallee()));
    return isa<KernelOp, ModuleOp>(op) ? WalkResult::skip()
                                       : WalkResult::advance();
  });
  for (auto [use, kernel] : uses)
    if (failed(checkInvocation(use, kernel)))
      return failure();

  SmallVector<OwningOpRef<func::FuncOp>> functions;
  for (KernelOp kernel : kernels) {
    functions.emplace_back(kernel.getFunction() ? nullptr
                                                : createEntryFunction(kernel));
    if (functions.back() &&
        failed(lowerKernel(kernel, *functions.back(), symbols, emit)))
      return failure();
  }
  for (auto [use, kernel] : uses)
    replaceByCall(use, kernel);
  for (auto [kernel, function] : llvm::zip(kernels, functions)) {
    if (function)
      OpBuilder(kernel).insert(function.release());
    kernel.erase();
  }
  return success();
}

} // namespace mlir::loopy
