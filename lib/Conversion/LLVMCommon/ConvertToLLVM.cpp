// Converts the lowered form to the LLVM dialect, with arrays as bare pointers.

#include "OpaqueValues.h"
#include "Patterns.h"

#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::loopy {

void registerLLVMDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, cf::ControlFlowDialect,
                  func::FuncDialect, math::MathDialect, memref::MemRefDialect,
                  scf::SCFDialect, vector::VectorDialect>();
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

Location getFirstLocation(ModuleOp module) {
  Block *body = module.getBody();
  return body->empty() ? module.getLoc() : body->front().getLoc();
}

void loadDialects(MLIRContext *context,
                  function_ref<void(DialectRegistry &)> registerDialects) {
  DialectRegistry registry;
  registerDialects(registry);
  context->appendDialectRegistry(registry);
  for (StringRef name : registry.getDialectNames())
    context->getOrLoadDialect(name);
}

void renameSymbolUses(Operation *root,
                      const DenseMap<Attribute, FlatSymbolRefAttr> &newNames) {
  root->walk([&](Operation *op) {
    if (auto call = dyn_cast<func::CallOp>(op))
      call.setCalleeAttr(
          newNames.lookup_or(call.getCalleeAttr(), call.getCalleeAttr()));
    else if (auto table = dyn_cast<memref::GetGlobalOp>(op))
      table.setNameAttr(
          newNames.lookup_or(table.getNameAttr(), table.getNameAttr()));
  });
}

void markNoAlias(FunctionOpInterface function) {
  bool hasBarrier =
      function.walk([](gpu::BarrierOp) { return WalkResult::interrupt(); })
          .wasInterrupted();
  // A device function's block has its local arrays as further arguments.
  for (BlockArgument array :
       function.getArguments().take_front(function.getNumArguments())) {
    bool isOnlyRead = llvm::all_of(
        array.getUsers(), llvm::IsaPred<memref::LoadOp, vector::LoadOp>);
    if (isa<MemRefType>(array.getType()) && (isOnlyRead || !hasBarrier))
      function.setArgAttr(array.getArgNumber(),
                          LLVM::LLVMDialect::getNoAliasAttrName(),
                          UnitAttr::get(function.getContext()));
  }
}

Type getBarePointerType(Type type) {
  // Upstream passes only static memrefs as pointers. LLVM never sees the size.
  constexpr int64_t anySize = int64_t(1) << 48;
  auto array = dyn_cast<MemRefType>(type);
  if (!array || array.getRank() != 1 || array.hasStaticShape())
    return type;
  return array.clone({anySize});
}

static void useBarePointers(FunctionOpInterface function) {
  SmallVector<Type> types =
      llvm::map_to_vector(function.getArgumentTypes(), getBarePointerType);
  function.setType(function.cloneTypeWith(types, function.getResultTypes()));
  if (function.isExternal())
    return;
  auto b = OpBuilder::atBlockBegin(&function.front());
  for (auto [argument, type] : llvm::zip(function.getArguments(), types)) {
    Type flat = argument.getType();
    if (flat == type)
      continue;
    argument.setType(type);
    auto cast = memref::CastOp::create(b, argument.getLoc(), flat, argument);
    argument.replaceAllUsesExcept(cast, cast);
  }
}

static void useBarePointers(func::CallOp call) {
  OpBuilder b(call);
  for (OpOperand &operand : call->getOpOperands())
    if (Type type = getBarePointerType(operand.get().getType());
        type != operand.get().getType())
      operand.set(
          memref::CastOp::create(b, call.getLoc(), type, operand.get()));
}

/// Only in the entry block does an array become registers, and in a loop it
/// would take more stack with each iteration.
static void hoistToEntry(memref::AllocaOp alloca) {
  auto function = alloca->getParentOfType<FunctionOpInterface>();
  if (function && alloca->getNumOperands() == 0 &&
      alloca->getBlock() != &function.front())
    alloca->moveBefore(&function.front(), function.front().begin());
}

/// Infinities and NaNs keep their meaning: reductions start from the former.
static void allowFastMath(arith::ArithFastMathInterface op) {
  using Flags = arith::FastMathFlags;
  Flags flags =
      Flags::reassoc | Flags::nsz | Flags::arcp | Flags::contract | Flags::afn;
  op->setAttr(op.getFastMathAttrName(),
              arith::FastMathFlagsAttr::get(op.getContext(), flags));
}

static LogicalResult prepare(Operation *module, const TargetOptions &options) {
  WalkResult result = module->walk([&](Operation *op) -> WalkResult {
    if (isa<memref::DimOp, memref::CopyOp>(op))
      return op->emitError() << "'" << op->getName()
                             << "' needs the size of an array, which compiled "
                                "code is not given";
    if (auto function = dyn_cast<FunctionOpInterface>(op))
      useBarePointers(function);
    else if (auto call = dyn_cast<func::CallOp>(op))
      useBarePointers(call);
    else if (auto alloca = dyn_cast<memref::AllocaOp>(op))
      hoistToEntry(alloca);
    else if (options.fastMath && isa<arith::ArithFastMathInterface>(op))
      allowFastMath(cast<arith::ArithFastMathInterface>(op));
    return WalkResult::advance();
  });
  if (options.noFma)
    forbidFusing(module);
  hideOuterCounters(module);
  splitComparedValues(module);
  return failure(result.wasInterrupted());
}

static void populateGenericPatterns(const LLVMTypeConverter &converter,
                                    RewritePatternSet &patterns) {
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  index::populateIndexToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  populateFuncToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns,
                                       /*approximateLog1p=*/false,
                                       /*benefit=*/0);
  populateSCFToControlFlowConversionPatterns(patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  vector::populateVectorBroadcastLoweringPatterns(patterns);
  vector::populateVectorStepLoweringPatterns(patterns);
}

LogicalResult
convertToLLVM(Operation *module, const TargetOptions &options,
              function_ref<void(LLVMTypeConverter &, RewritePatternSet &)>
                  addTargetPatterns) {
  MLIRContext *context = module->getContext();
  if (failed(prepare(module, options)))
    return failure();

  LowerToLLVMOptions lowering(context);
  lowering.useBarePtrCallConv = true;
  LLVMTypeConverter converter(context, lowering);
  RewritePatternSet patterns(context);
  populateOwnLLVMPatterns(converter, patterns);
  addTargetPatterns(converter, patterns);
  populateGenericPatterns(converter, patterns);

  ConversionTarget target(*context);
  target.addLegalDialect("llvm", "nvvm", "rocdl");
  target.addLegalOp<UnrealizedConversionCastOp>();
  target.addLegalOp(module->getName());
  ConversionConfig config;
  config.allowPatternRollback = false;
  if (failed(applyFullConversion(module, target, std::move(patterns), config)))
    return failure();
  SmallVector<UnrealizedConversionCastOp> casts;
  module->walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  return success();
}

} // namespace mlir::loopy
