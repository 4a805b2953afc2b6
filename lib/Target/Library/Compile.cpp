// Compiles a module's kernels, and links them with the runtime.

#include "LoopyDialect/Target/Library/Compile.h"
#include "LoopyDialect/Conversion/ToLoopyPasses.h"

#include "KernelWork.h"
#include "LLVMTargets.h"
#include "Link.h"
#include "Reference.h"

#include "llvm/IR/Module.h"

namespace mlir::loopy {

/// Lowers `module` for the target, and leaves its host code in `generator`.
static FailureOr<LibraryParts> buildParts(ModuleOp module, Signatures kernels,
                                          const Target &target,
                                          const TargetOptions &options,
                                          CodeGenerator &generator,
                                          bool isReference = false) {
  FailureOr<DeviceCode> code = target.compile(module, options);
  if (failed(code))
    return failure();
  LibraryParts parts = {target, std::move(*code), {}, isReference};
  runtime::Description &description = parts.description;
  description.target = target.name;
  description.runsOnHost = target.runsOnHost();
  // Emitted C sets the mode itself.
  description.flushDenormals =
      options.flushDenormals && parts.code.hostObject.empty();
  description.kernels = std::move(kernels);
  for (const DeviceCode::Image &image : parts.code.images)
    description.images.push_back({image.name, image.bytes.size()});
  // Host code that only computes sizes runs on any machine of its architecture.
  bool computes = target.runsOnHost() && parts.code.hostObject.empty();
  if (failed(buildHostCode(module, parts,
                           computes ? options : TargetOptions{"generic"},
                           generator)))
    return failure();
  return parts;
}

static FailureOr<std::string> compileReference(const LibraryOptions &options,
                                               ModuleOp scheduled,
                                               Signatures &kernels) {
  FailureOr<ReferenceModule> reference =
      buildReference(options.history->getStages(), scheduled, kernels);
  if (failed(reference))
    return failure();
  CodeGenerator generator(getFirstLocation(scheduled));
  if (failed(buildParts(*reference->lowered, reference->signatures,
                        *findTarget("cpu"), {"generic"}, generator,
                        /*isReference=*/true)))
    return failure();
  return generator.emitObject();
}

FailureOr<CompiledLibrary> compileLibrary(ModuleOp module,
                                          const LibraryOptions &options) {
  Location loc = getFirstLocation(module);
  const Target *target =
      findTarget(options.target.empty() ? "cpu" : options.target);
  if (!target)
    return LogicalResult(emitError(loc)
                         << "there is no target '" << options.target << "'");
  ModuleOp scheduled = options.beforeLowering ? options.beforeLowering : module;
  if (!options.beforeLowering && failed(exportFunctions(module)))
    return failure();
  FailureOr<Signatures> kernels = getSignatures(scheduled);
  if (failed(kernels) || failed(addWork(scheduled, *kernels)))
    return failure();

  SmallVector<std::string> objects;
  auto add = [&](FailureOr<std::string> object) {
    if (succeeded(object))
      objects.push_back(std::move(*object));
    return succeeded(object);
  };
  if (options.history && !add(compileReference(options, scheduled, *kernels)))
    return failure();
  CodeGenerator generator(loc);
  FailureOr<LibraryParts> parts =
      buildParts(module, *kernels, *target, options, generator);
  if (failed(parts) || !add(generator.emitObject()))
    return failure();
  if (!parts->code.hostObject.empty())
    objects.push_back(parts->code.hostObject);
  return linkLibrary(objects, *parts, options, loc);
}

LogicalResult emitLLVM(ModuleOp module, const TargetOptions &options,
                       raw_ostream &os) {
  FailureOr<Signatures> kernels = getSignatures(module);
  CodeGenerator generator(getFirstLocation(module));
  if (failed(kernels) || failed(buildParts(module, *kernels, *findTarget("cpu"),
                                           options, generator)))
    return failure();
  os << generator.getModule();
  return success();
}

LogicalResult emitSignatures(ModuleOp module, const TargetOptions &options,
                             raw_ostream &os) {
  FailureOr<Signatures> kernels = getSignatures(module);
  if (failed(kernels))
    return failure();
  runtime::Description description;
  description.target = options.target;
  description.kernels = std::move(*kernels);
  os << runtime::printDescription(description) << '\n';
  return success();
}

} // namespace mlir::loopy
