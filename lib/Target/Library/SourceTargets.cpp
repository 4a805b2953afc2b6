// The values of `--emit=` and `--target=` that go through source text.

#include "SourceTargets.h"

#include "../Source/Language.h"
#include "../Source/LowerForSource.h"
#include "../Source/Prepare.h"
#include "HostObject.h"
#include "KernelSignature.h"

#include "LoopyDialect/Conversion/GPUCommon.h"
#include "LoopyDialect/Conversion/GPUToSPIRV.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Dialect/Diagnostics.h"
#include "LoopyDialect/Dialect/Loopy.h"

namespace mlir::loopy {

using namespace source;

static LogicalResult lower(ModuleOp module, const SourceOptions &options) {
  // Only data directives need what takes a signature's analysis to find.
  FailureOr<Signatures> signatures = Signatures();
  if (Language(options).isOffloaded() && !module.getOps<KernelOp>().empty())
    signatures = getSignatures(module);
  if (failed(signatures))
    return failure();
  return lowerForSource(module, options.language, *signatures);
}

template <SourceLanguage Language, bool Offload = false>
static LogicalResult emitText(ModuleOp module, const TargetOptions &options,
                              raw_ostream &os) {
  SourceOptions source = {Language, Offload, options.flushDenormals,
                          options.noFma};
  return failure(failed(lower(module, source)) ||
                 failed(emitSource(module, source, os)));
}

template <SourceLanguage Language, bool Offload = false>
static FailureOr<DeviceCode> compileForHost(ModuleOp module,
                                            const TargetOptions &options) {
  SourceOptions source = {Language, Offload, options.flushDenormals,
                          options.noFma};
  if (failed(lower(module, source)))
    return failure();
  FailureOr<DeviceCode> code = compileHostObject(module, source, options);
  dropArgumentAttributes(module);
  return code;
}

/// Returns nothing, and reports nothing, for code that SPIR-V cannot express.
/// Every driver then builds the source.
static std::string tryCompileToSPIRV(ModuleOp module, bool fastMath) {
  ThreadDiagnosticHandler ignore(module.getContext(),
                                 [](Diagnostic &) { return success(); });
  FailureOr<SPIRVBinary> binary =
      compileToSPIRV(module, {SPIRVEnvironment::OpenCL, fastMath});
  return succeeded(binary) ? std::move(binary->bytes) : "";
}

/// The images are those that lib/Runtime/OpenCL reads.
static FailureOr<DeviceCode> compileForOpenCL(ModuleOp module,
                                              const TargetOptions &options) {
  if (failed(lowerForSource(module, SourceLanguage::OpenCL)))
    return failure();
  if (options.noFma)
    forbidFusing(module);
  // The launches, the source and the binary have to agree on the names.
  legalizeKernelNames(module);
  DeviceCode code;
  std::string text;
  llvm::raw_string_ostream stream(text);
  OwningOpRef<ModuleOp> copy = module.clone();
  dropArgumentAttributes(module);
  if (failed(emitSource(*copy, {SourceLanguage::OpenCL}, stream)))
    return failure();
  code.images.push_back({"source", std::move(text)});

  code.images.push_back({"spirv", tryCompileToSPIRV(module, options.fastMath)});
  std::string flags;
  if (options.fastMath)
    flags += " -cl-unsafe-math-optimizations";
  if (options.flushDenormals)
    flags += " -cl-denorms-are-zero";
  code.images.push_back({"options", flags});
  module.walk([&](gpu::GPUFuncOp kernel) {
    code.localBytes[kernel.getName()] = getLocalBytes(kernel);
  });
  return code;
}

ArrayRef<Target> getSourceTargets() {
  static const Target targets[] = {
      {"opencl", "loopyCreateOpenCLDriver", compileForOpenCL},
      {"c", Target::cpuDriver, compileForHost<SourceLanguage::C>},
      {"openmp", Target::cpuDriver, compileForHost<SourceLanguage::OpenMP>},
      {"openmp-target", Target::cpuDriver,
       compileForHost<SourceLanguage::OpenMP, /*Offload=*/true>},
      {"openacc", Target::cpuDriver, compileForHost<SourceLanguage::OpenACC>},
  };
  return targets;
}

ArrayRef<OutputFormat> getSourceFormats() {
  static const OutputFormat formats[] = {
      {"c", emitText<SourceLanguage::C>},
      {"openmp", emitText<SourceLanguage::OpenMP>},
      {"openmp-target", emitText<SourceLanguage::OpenMP, /*Offload=*/true>},
      {"openacc", emitText<SourceLanguage::OpenACC>},
      {"cuda", emitText<SourceLanguage::CUDA>},
      {"hip", emitText<SourceLanguage::HIP>},
      {"opencl", emitText<SourceLanguage::OpenCL>},
  };
  return formats;
}

} // namespace mlir::loopy
