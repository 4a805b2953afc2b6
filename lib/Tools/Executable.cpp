// Compiles kernels and runs them in this process.

#include "LoopyDialect/Tools/Executable.h"
#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "LoopyDialect/Conversion/Workspace.h"
#include "LoopyDialect/Runtime/SharedObject.h"
#include "mlir/IR/Verifier.h"

namespace mlir::loopy {

runtime::Status Executable::load(const std::string &path) {
  runtime::SharedObject object;
  LOOPY_TRY(object.open("the compiled kernels", {path.c_str()}));
  decltype(&loopy_open) open;
  decltype(&loopy_close) close;
  decltype(&loopy_describe) describe;
  object.bind("loopy_open", open);
  object.bind("loopy_close", close);
  object.bind("loopy_describe", describe);
  object.bind("loopy_call", callKernel);
  object.bind("loopy_last_error", lastError);
  LOOPY_TRY(object.checkBindings());
  library.reset(open(), close);
  return runtime::parseDescription(describe(library.get()), description);
}

FailureOr<Executable> Executable::compile(ModuleOp module,
                                          const TargetOptions &options) {
  if (failed(verify(module)))
    return failure();
  OwningOpRef<ModuleOp> copy = module.clone();
  FailureOr<CompiledLibrary> compiled = compileLibrary(*copy, {options});
  if (failed(compiled))
    return failure();
  Location loc = getFirstLocation(module);
  Workspace workspace(loc);
  std::string path = workspace.write("kernels.so", compiled->sharedObject);
  if (failed(workspace.read("kernels.so")))
    return failure();
  Executable executable;
  if (runtime::Status status = executable.load(path); status.failed())
    return LogicalResult(emitError(loc, status.message));
  return executable;
}

runtime::Status Executable::call(StringRef kernel,
                                 ArrayRef<loopy_argument> arguments,
                                 const loopy_options *options) const {
  for (auto [position, signature] : llvm::enumerate(description.kernels)) {
    if (signature.name != kernel)
      continue;
    loopy_status code = callKernel(library.get(), position, arguments.data(),
                                   arguments.size(), options);
    return {code, code == LOOPY_OK ? "" : lastError()};
  }
  return runtime::invalid("there is no kernel '", kernel.str(), "'");
}

} // namespace mlir::loopy
