// Chooses the kernels that a pass applies to.

#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Analysis/Match.h"
#include "LoopyDialect/Dialect/Diagnostics.h"

namespace mlir::loopy {

Location optionLocation(ModuleOp module) {
  for (KernelOp kernel : module.getOps<KernelOp>())
    if (!kernel.getFunction())
      return kernel.getLoc();
  return module.getLoc();
}

KernelOp requireKernel(ModuleOp module, StringRef name) {
  if (auto kernel = module.lookupSymbol<KernelOp>(name))
    return kernel;
  InFlightDiagnostic error = emitError(optionLocation(module));
  error << "there is no kernel '" << name.str() << "'";
  suggestNearest(
      error, name,
      llvm::map_to_vector(module.getOps<KernelOp>(),
                          [](KernelOp op) { return op.getSymName(); }));
  return {};
}

FailureOr<SmallVector<KernelOp>>
chooseKernels(ModuleOp module, StringRef name,
              function_ref<bool(KernelOp)> applies) {
  if (!name.empty()) {
    if (KernelOp kernel = requireKernel(module, name))
      return SmallVector<KernelOp>{kernel};
    return failure();
  }
  auto all = llvm::to_vector(module.getOps<KernelOp>());
  if (all.size() <= 1)
    return all;
  SmallVector<KernelOp> chosen = llvm::filter_to_vector(all, applies);
  if (chosen.empty())
    chosen.push_back(*llvm::min_element(all, [](KernelOp a, KernelOp b) {
      return a.getFunction() < b.getFunction();
    }));
  return chosen;
}

bool hasMatch(KernelOp kernel, StringRef query) {
  if (query.trim().empty())
    return true;
  // The transformation reports a malformed query when it parses it again.
  ThreadDiagnosticHandler quiet(kernel.getContext(),
                                [](Diagnostic &) { return success(); });
  FailureOr<Match> match = Match::parse(query, kernel.getLoc());
  return failed(match) ||
         llvm::any_of(kernel.getOps<InstructionOp>(),
                      [&](InstructionOp op) { return match->matches(op); });
}

} // namespace mlir::loopy
