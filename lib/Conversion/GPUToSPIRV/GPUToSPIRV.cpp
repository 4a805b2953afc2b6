// The passes from the GPU form to SPIR-V.

#include "Stages.h"

#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Conversion/Pipeline.h"

#include "LoopyDialect/Analysis/Collectives.h"
#include "mlir/Conversion/ArithToSPIRV/ArithToSPIRV.h"
#include "mlir/Conversion/MathToSPIRV/MathToSPIRV.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"
#include "mlir/Dialect/SPIRV/Transforms/SPIRVConversion.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::loopy {
namespace shader {

InFlightDiagnostic refuse(Operation *op) {
  return emitError(op->getLoc(), "cannot lower '")
         << op->getName() << "' to SPIR-V";
}

static bool isSupported(Type type) {
  if (auto shaped = dyn_cast<ShapedType>(type)) {
    auto memref = dyn_cast<MemRefType>(type);
    if (!shaped.hasRank() || shaped.getRank() != 1 ||
        !(memref ? memref.getLayout().isIdentity() : isa<VectorType>(type)))
      return false;
  }
  Type scalar = getDeviceType(getElementTypeOrSelf(type));
  if (scalar.isSignlessInteger())
    return llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                              scalar.getIntOrFloatBitWidth());
  return scalar.isF32() || scalar.isF64();
}

static LogicalResult checkTypes(gpu::GPUFuncOp kernel) {
  auto check = [](Operation *op, TypeRange types) -> WalkResult {
    for (Type type : types)
      if (!isSupported(type))
        return refuse(op) << " for the type " << type;
    return success();
  };
  if (check(kernel, kernel.front().getArgumentTypes()).wasInterrupted())
    return failure();
  return failure(
      kernel
          .walk([&](Operation *op) { return check(op, op->getResultTypes()); })
          .wasInterrupted());
}

/// Copies the kernels of `source` into the module of `translation`.
static LogicalResult copyKernels(gpu::GPUModuleOp source,
                                 Translation &translation) {
  SymbolTable symbols(source);
  auto b = OpBuilder::atBlockEnd(translation.module.getBody());
  for (gpu::GPUFuncOp kernel : source.getOps<gpu::GPUFuncOp>()) {
    if (!kernel.isKernel())
      return refuse(kernel) << " unless it is a kernel";
    if (failed(checkTypes(kernel)))
      return failure();
    b.clone(*kernel)->walk([&](memref::GetGlobalOp op) {
      auto table = symbols.lookup<memref::GlobalOp>(op.getName());
      translation.tableContents[op] =
          dyn_cast_if_present<DenseElementsAttr>(table.getConstantInitValue());
    });
  }
  return success();
}

/// Converts what is left by now, which should be `arith` and `math`.
static LogicalResult applyUpstreamPatterns(spirv::ModuleOp module,
                                           Translation &translation) {
  using spirv::Capability;
  WalkResult checked = module.walk([](Operation *op) -> WalkResult {
    if (!isa<spirv::SPIRVDialect, arith::ArithDialect, math::MathDialect>(
            op->getDialect()))
      return refuse(op);
    return success();
  });
  if (checked.wasInterrupted())
    return failure();

  MLIRContext *context = module.getContext();
  bool isVulkan = translation.isVulkan();
  auto everything = spirv::VerCapExtAttr::get(
      spirv::Version::V_1_3,
      {isVulkan ? Capability::Shader : Capability::Kernel, Capability::Int8,
       Capability::Int16, Capability::Int64, Capability::Float64},
      {}, context);
  SPIRVTypeConverter converter(spirv::TargetEnvAttr::get(
      everything, spirv::getDefaultResourceLimits(context)));
  RewritePatternSet patterns(context);
  arith::populateArithToSPIRVPatterns(converter, patterns);
  populateMathToSPIRVPatterns(converter, patterns);
  patterns.add(+[](math::CtPopOp op, PatternRewriter &rewriter) {
    rewriter.replaceOpWithNewOp<spirv::BitCountOp>(op, op.getOperand());
    return success();
  });
  ConversionTarget target(*context);
  StringRef foreign = isVulkan ? "spirv.CL." : "spirv.GL.";
  target.addDynamicallyLegalDialect<spirv::SPIRVDialect>([&](Operation *op) {
    return !op->getName().getStringRef().starts_with(foreign);
  });
  return applyFullConversion(module, target, std::move(patterns));
}

/// Mesa 22 misjudges the order of a constant and a 32-bit value that was
/// sign-extended to 64 bits, so the extension is spelled in a way it leaves.
static void disguiseSignExtensions(spirv::ModuleOp module) {
  module.walk([](spirv::SConvertOp op) {
    if (!op.getOperand().getType().isInteger(32) || !op.getType().isInteger(64))
      return;
    ImplicitLocOpBuilder b(op.getLoc(), op);
    Type type = op.getType();
    Value sign =
        spirv::ConstantOp::create(b, type, b.getI64IntegerAttr(1LL << 31));
    Value bits = spirv::UConvertOp::create(b, type, op.getOperand());
    bits = spirv::BitwiseXorOp::create(b, bits, sign);
    op.replaceAllUsesWith(spirv::ISubOp::create(b, bits, sign).getResult());
    op.erase();
  });
}

static LogicalResult runStages(Translation &translation) {
  using Kernel = gpu::GPUFuncOp;
  using Module = spirv::ModuleOp;
  Pipeline passes(translation.module);
  passes.add<Kernel>("scalarize-vectors", scalarizeVectors);
  passes.add<Kernel>("generalize-atomics", generalizeAtomics,
                     translation.options.nativeFloatAtomics);
  passes.add<Kernel>("widen-narrow-floats", widenNarrowFloats);
  passes.add<Module>("define-math-functions", defineMathFunctions, translation);
  passes.add<Module>("expand-divisions", expandDivisions, translation);
  passes.add<Module>("expand-arithmetic", expandArithmetic, translation);
  passes.add<Module>("assign-device-types", assignDeviceTypes);
  passes.add<Kernel>("convert-kernels", convertKernel, translation);
  passes.add<spirv::FuncOp>("convert-control-flow", convertControlFlow);
  passes.add<Module>("convert-arithmetic", applyUpstreamPatterns, translation);
  if (translation.isVulkan())
    passes.add<Module>("disguise-sign-extensions", disguiseSignExtensions);
  passes.add<Module>("declare-requirements", declareRequirements, translation);
  return passes.run();
}

/// Makes the module of `translation`, whose options are set, from `source`.
static OwningOpRef<spirv::ModuleOp> translate(ModuleOp source,
                                              Translation &translation) {
  source.getContext()
      ->loadDialect<spirv::SPIRVDialect, arith::ArithDialect, math::MathDialect,
                    scf::SCFDialect>();
  ImplicitLocOpBuilder b(source.getLoc(), source.getContext());
  OwningOpRef<spirv::ModuleOp> module =
      translation.isVulkan()
          ? spirv::ModuleOp::create(
                b, spirv::AddressingModel::PhysicalStorageBuffer64,
                spirv::MemoryModel::Vulkan)
          : spirv::ModuleOp::create(b, spirv::AddressingModel::Physical64,
                                    spirv::MemoryModel::OpenCL);
  translation.module = *module;
  for (gpu::GPUModuleOp device : source.getOps<gpu::GPUModuleOp>())
    if (failed(copyKernels(device, translation)))
      return {};
  return succeeded(runStages(translation)) ? std::move(module) : nullptr;
}

} // namespace shader

LogicalResult prepareForSPIRV(ModuleOp module) {
  GpuLoweringOptions options;
  // Neither environment lets the compiler choose the size of a subgroup.
  options.subgroupSize = 0;
  forbidWaitingGroups(module);
  return lowerToGPU(module, options);
}

LogicalResult lowerToSPIRV(ModuleOp module, const SPIRVOptions &options) {
  if (failed(prepareForSPIRV(module)))
    return failure();
  if (module.getOps<gpu::GPUModuleOp>().empty() ||
      !module.getOps<spirv::ModuleOp>().empty())
    return success();
  shader::Translation translation;
  translation.options = options;
  OwningOpRef<spirv::ModuleOp> lowered = translate(module, translation);
  if (!lowered)
    return failure();
  module.push_back(lowered.release());
  return success();
}

FailureOr<SPIRVBinary> compileToSPIRV(ModuleOp module,
                                      const SPIRVOptions &options) {
  shader::Translation translation;
  translation.options = options;
  OwningOpRef<spirv::ModuleOp> lowered = translate(module, translation);
  if (!lowered || failed(serialize(translation)))
    return failure();
  return std::move(translation.result);
}

} // namespace mlir::loopy
