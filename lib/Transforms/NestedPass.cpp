// Runs a pass on one kernel, while other threads may change its neighbours.

#include "LoopyDialect/Transforms/KernelPass.h"
#include <mutex>

namespace mlir::loopy {

/// What the callers of `kernel` rely on.
static std::string printInterface(KernelOp kernel) {
  std::string text;
  llvm::raw_string_ostream os(text);
  for (VariableOp argument : kernel.getArguments())
    os << argument.getName() << argument.getDtype() << argument.getShape();
  return text;
}

/// Adds copies of the functions that the kernels of `copies` call.
static void copyCallees(ModuleOp copies, Operation *module) {
  for (KernelOp kernel : copies.getOps<KernelOp>())
    kernel.walk([&](CallOp call) {
      if (!copies.lookupSymbol(call.getCallee()))
        copies.push_back(
            SymbolTable::lookupSymbolIn(module, call.getCallee())->clone());
    });
}

LogicalResult runNested(KernelOp kernel, StringRef pass, StringRef chosen,
                        function_ref<bool(KernelOp)> applies,
                        function_ref<LogicalResult(ModuleOp)> transform) {
  // A function must not change while a caller copies it.
  static std::mutex functions;
  auto module = dyn_cast_if_present<ModuleOp>(kernel->getParentOp());
  bool isAlone = !module || llvm::hasSingleElement(module.getOps<KernelOp>());
  if (!isAlone && !chosen.empty() && chosen != kernel.getSymName())
    return success(bool(requireKernel(module, chosen)));
  if (!isAlone && chosen.empty() && !applies(kernel))
    return success();

  OwningOpRef<ModuleOp> copies = ModuleOp::create(kernel.getLoc());
  copies->push_back(kernel.clone());
  if (module) {
    (*copies)->setDiscardableAttrs(module->getDiscardableAttrDictionary());
    std::scoped_lock lock(functions);
    copyCallees(*copies, module);
  }
  if (failed(transform(*copies)))
    return failure();

  auto changed = copies->lookupSymbol<KernelOp>(kernel.getSymName());
  bool mayHaveCallers =
      kernel.getFunction() ||
      (module && !llvm::all_of(module.getOps(), llvm::IsaPred<KernelOp>));
  if (!changed ||
      (mayHaveCallers && printInterface(changed) != printInterface(kernel)))
    return emitError(kernel.getLoc())
           << "--" << pass << " changes how '" << kernel.getSymName()
           << "' is called, so it must run on the module";
  std::scoped_lock lock(functions);
  kernel.getRegion().takeBody(changed.getRegion());
  kernel.setUncheckedAttr(changed.getUncheckedAttr());
  return success();
}

} // namespace mlir::loopy
