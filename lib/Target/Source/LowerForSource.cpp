// Lowers kernels to the form that a source language is written from.

#include "LowerForSource.h"

#include "LoopyDialect/Conversion/BoundsChecks.h"
#include "LoopyDialect/Conversion/GPUCommon.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Dialect/Loopy.h"

#include "LoopyDialect/Analysis/Collectives.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::loopy::source {

/// CUDA's limit on the second and third axes of a grid.
constexpr int64_t mostGroups = 65535;

static bool isComplexScalar(VariableOp argument) {
  return argument.getRole() == Role::Scalar &&
         isa<ComplexType>(argument.getDtype());
}

/// Returns the attributes of each argument that `kernel` will have as a
/// function.
static SmallVector<DictionaryAttr>
describeArguments(KernelOp kernel, const runtime::Signature *signature) {
  Builder builder(kernel);
  auto arguments = kernel.getArguments();
  DenseMap<Value, unsigned> flatPositions;
  unsigned count = 0;
  for (VariableOp argument : arguments) {
    flatPositions[argument] = count;
    count += 1 + isComplexScalar(argument);
  }

  SmallVector<DictionaryAttr> described(count, builder.getDictionaryAttr({}));
  for (auto [position, argument] : llvm::enumerate(arguments)) {
    NamedAttrList attributes;
    if (argument.getDtype().isUnsignedInteger())
      attributes.set(unsignedAttrName, builder.getUnitAttr());
    if (signature && signature->arguments[position].isOverwritten)
      attributes.set(overwrittenAttrName, builder.getUnitAttr());
    Layout layout = argument.getLayout();
    if (argument.getRole() != Role::Scalar && !layout.unsized) {
      auto symbols =
          llvm::map_to_vector(layout.parameters, [&](Value parameter) {
            return builder.getAffineSymbolExpr(flatPositions.lookup(parameter));
          });
      AffineExpr length =
          layout.getSize(kernel.getContext()).replaceSymbols(symbols);
      if (isa<ComplexType>(argument.getDtype()))
        length = length * 2;
      attributes.set(lengthAttrName,
                     AffineMapAttr::get(AffineMap::get(0, count, length)));
    }
    unsigned flatPosition = flatPositions[argument];
    if (layout.unsized && flatPosition != position)
      attributes.set(positionAttrName,
                     builder.getIndexAttr(static_cast<int64_t>(position)));
    described[flatPosition] = attributes.getDictionary(kernel.getContext());
  }
  return described;
}

/// Runs grids in parts where they may be too large, and names the offsets.
static void splitGrids(ModuleOp module) {
  DenseSet<Operation *> usersLoops;
  module.walk([&](scf::ForOp loop) { usersLoops.insert(loop); });
  splitLargeGrids(module, {0, mostGroups, mostGroups});
  module.walk([&](scf::ForOp loop) {
    if (!usersLoops.contains(loop))
      loop.getInductionVar().setLoc(
          NameLoc::get(StringAttr::get(module.getContext(), "first_group")));
  });
}

static LogicalResult lowerForOpenCL(ModuleOp module) {
  GpuLoweringOptions options;
  options.subgroupSize = 0;
  // PoCL 3.1 miscompiles barriers in both branches of a conditional.
  options.versionsBarriers = false;
  return lowerToGPU(module, options);
}

LogicalResult lowerForSource(ModuleOp module, SourceLanguage language,
                             ArrayRef<runtime::Signature> signatures) {
  DenseMap<StringAttr, SmallVector<DictionaryAttr>> described;
  for (auto kernel : module.getOps<KernelOp>()) {
    if (kernel.getFunction())
      continue;
    const runtime::Signature *signature =
        signatures.empty() ? nullptr : &signatures[described.size()];
    described[kernel.getSymNameAttr()] = describeArguments(kernel, signature);
  }

  forbidWaitingGroups(module);
  if (language == SourceLanguage::CUDA || language == SourceLanguage::HIP) {
    GpuLoweringOptions lowering;
    lowering.keepsAssertions = true;
    if (failed(lowerToGPU(module, lowering)))
      return failure();
    splitGrids(module);
  } else if (failed(language == SourceLanguage::OpenCL ? lowerForOpenCL(module)
                                                       : lowerToSCF(module))) {
    return failure();
  } else {
    recordFaults(module);
  }

  for (auto function : module.getOps<func::FuncOp>())
    for (auto [position, attributes] :
         llvm::enumerate(described.lookup(function.getSymNameAttr())))
      for (NamedAttribute attribute : attributes)
        function.setArgAttr(position, attribute.getName(),
                            attribute.getValue());
  return success();
}

void dropArgumentAttributes(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>())
    for (unsigned position = 0; position < function.getNumArguments();
         ++position)
      for (StringRef name : {unsignedAttrName, lengthAttrName,
                             overwrittenAttrName, positionAttrName})
        function.removeArgAttr(position, name);
}

} // namespace mlir::loopy::source
