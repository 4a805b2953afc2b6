// Writes a whole module, one function at a time.

#include "LoopyDialect/Target/Source.h"

#include "Atomics.h"
#include "CEmitter.h"
#include "Faults.h"
#include "GpuEmitters.h"
#include "Prepare.h"
#include "Products.h"

#include "LoopyDialect/Conversion/GPUCommon.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy {

using namespace source;

static SmallVector<scf::ParallelOp> getLaunches(Operation *function) {
  SmallVector<scf::ParallelOp> launches;
  function->walk<WalkOrder::PreOrder>([&](scf::ParallelOp launch) {
    if (launch.getNumResults() == 0)
      launches.push_back(launch);
    return WalkResult::skip();
  });
  return launches;
}

/// Rewrites the launches of `function` for the directives of `language`.
static FailureOr<Accumulators> prepareLaunches(func::FuncOp function,
                                               const Language &language) {
  Accumulators accumulators;
  for (scf::ParallelOp launch : getLaunches(function)) {
    // Not every compiler for a device reduces arrays.
    privatizeReductions(launch, /*allowArrays=*/!language.isOffloaded(),
                        accumulators);
    SmallVector<memref::AllocOp> allocs = hoistSizes(launch);
    if (language.isOffloaded() && failed(allocateForWorkers(launch, allocs)))
      return failure();
  }
  return accumulators;
}

static LogicalResult emitCFunction(func::FuncOp function, Language &language,
                                   Code &code) {
  if (failed(checkFunction(function)))
    return failure();
  tidyFunction(function);
  FailureOr<Accumulators> accumulators = Accumulators();
  if (!language.is(SourceLanguage::C))
    accumulators = prepareLaunches(function, language);
  if (failed(accumulators))
    return failure();
  legalizeAtomics(function, language);
  tidyFunction(function);
  if (language.is(SourceLanguage::C))
    return CEmitter(function, language, code).emit();
  return (language.isOffloaded() ? emitForOffload : emitForThreads)(
      function, language, code, std::move(*accumulators));
}

static LogicalResult emitKernels(ModuleOp module, Language &language,
                                 Code &code) {
  describeKernelArguments(module);
  for (auto device : module.getOps<gpu::GPUModuleOp>()) {
    for (auto kernel : device.getOps<gpu::GPUFuncOp>()) {
      if (failed(checkFunction(kernel)))
        return failure();
      if (language.is(SourceLanguage::CUDA) && !language.flushesDenormals())
        keepSubnormalSums(kernel);
      legalizeAtomics(kernel, language);
      tidyFunction(kernel);
      code.separate();
      if (failed(emitKernel(kernel, language, code)))
        return failure();
    }
  }
  return success();
}

static void printOutline(const Code &outline, raw_ostream &os) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  outline.print(stream);
  os << "\n// The host runs the kernels in one queue, as in this "
        "outline.\n//\n";
  for (StringRef line : llvm::split(StringRef(text).rtrim(), '\n'))
    os << (line.empty() ? "//" : "// ") << line << '\n';
}

LogicalResult emitSource(ModuleOp module, const SourceOptions &options,
                         raw_ostream &os) {
  Language language(options), outlineLanguage{SourceOptions()};
  bool isOpenCL = language.is(SourceLanguage::OpenCL);
  bool hasKernels = isOpenCL || language.isCudaOrHip();
  legalizeKernelNames(module);
  legalizeHostNames(module);
  prepareFaults(module, language);
  if (options.noFma)
    forbidFusing(module);
  keepProductsRounded(module, language);
  Code code, outline;
  if (hasKernels && failed(emitKernels(module, language, code)))
    return failure();

  SymbolTableCollection symbols;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isDeclaration())
      continue;
    Code &destination = isOpenCL ? outline : code;
    destination.separate();
    if (!hasKernels) {
      if (failed(emitCFunction(function, language, destination)))
        return failure();
      continue;
    }
    tidyFunction(function);
    if (failed(checkFunction(function)) ||
        failed(emitLauncher(function, isOpenCL ? outlineLanguage : language,
                            symbols, destination)))
      return failure();
  }
  language.printPrelude(os);
  printFaultPrelude(module, language, os);
  code.print(os);
  if (outline.size() != 0)
    printOutline(outline, os);
  return success();
}

} // namespace mlir::loopy
