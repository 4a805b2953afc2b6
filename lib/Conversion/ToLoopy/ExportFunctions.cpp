// Makes one kernel of each public function, so that it is compiled like any
// other.

#include "LoopyDialect/Conversion/ToLoopyPasses.h"
#include "Outline.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::loopy {

static LogicalResult refuse(func::FuncOp function, Location loc,
                            const Twine &why) {
  InFlightDiagnostic error = emitError(loc);
  error << "cannot compile the function '" << function.getName()
        << "': " << why;
  return error;
}

/// Replaces each call in `function` by its callee's ops.
static LogicalResult inlineCalls(func::FuncOp function, SymbolTable &symbols) {
  constexpr unsigned maxDepth = 64;
  SmallVector<std::pair<func::CallOp, unsigned>> calls;
  function.walk([&](func::CallOp call) { calls.emplace_back(call, 0); });
  while (!calls.empty()) {
    auto [call, depth] = calls.pop_back_val();
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (!callee.getBody().hasOneBlock() || depth == maxDepth)
      return refuse(function, call.getLoc(),
                    "'" + callee.getName() +
                        (depth == maxDepth     ? "' is recursive"
                         : callee.isExternal() ? "' has no body"
                                               : "' has several blocks"));
    OpBuilder builder(call);
    IRMapping mapping;
    mapping.map(callee.getArguments(), call.getOperands());
    for (Operation &op : callee.front().without_terminator())
      builder.clone(op, mapping)->walk([&, depth = depth](func::CallOp inner) {
        calls.emplace_back(inner, depth + 1);
      });
    call.replaceAllUsesWith(llvm::map_to_vector(
        callee.front().back().getOperands(),
        [&](Value value) { return mapping.lookup(value); }));
    call.erase();
  }
  return success();
}

static OwningOpRef<KernelOp> convertFunction(func::FuncOp original,
                                             SymbolTable &symbols) {
  if (!original.getBody().hasOneBlock()) {
    std::ignore = refuse(original, original.getLoc(), "it has several blocks");
    return nullptr;
  }
  OwningOpRef<func::FuncOp> copy =
      cast<func::FuncOp>(OpBuilder(original).clone(*original));
  func::FuncOp function = *copy;
  if (failed(inlineCalls(function, symbols)))
    return nullptr;
  auto prepare = [&](Converter &converter) {
    for (BlockArgument argument : function.getArguments())
      converter.addArgument(argument, "arg" + Twine(argument.getArgNumber()));
  };
  auto conclude = [&](Converter &converter) {
    for (OpOperand &result : function.front().back().getOpOperands())
      converter.addResult(result.get(),
                          "result" + Twine(result.getOperandNumber()));
  };
  std::unique_ptr<Converter> converter =
      runConverter(llvm::to_vector(llvm::make_pointer_range(
                       function.front().without_terminator())),
                   function, prepare, conclude);
  if (const std::optional<Refusal> &refusal = converter->refusal) {
    std::ignore = refuse(function, refusal->loc, refusal->why);
    return nullptr;
  }
  converter->getKernel().setSymName(function.getName());
  return converter->takeKernel();
}

/// Whether `function` is what lowering leaves of a kernel.
static bool isLowered(func::FuncOp function) {
  auto isFlat = [](Type type) {
    auto array = dyn_cast<MemRefType>(type);
    return array ? array.getRank() == 1 && array.getLayout().isIdentity()
                 : !isa<ShapedType>(type);
  };
  bool hasLate = false, hasEarly = false;
  function.walk([&](Operation *op) {
    StringRef dialect = op->getName().getDialectNamespace();
    hasLate |=
        dialect == "llvm" || dialect == "omp" || isa<gpu::LaunchFuncOp>(op);
    hasEarly |= isa<scf::ForallOp>(op) ||
                llvm::is_contained({"linalg", "tensor", "affine"}, dialect);
  });
  return hasLate || (!hasEarly && function.getNumResults() == 0 &&
                     llvm::all_of(function.getArgumentTypes(), isFlat));
}

LogicalResult exportFunctions(ModuleOp module) {
  auto functions = llvm::filter_to_vector(
      module.getOps<func::FuncOp>(), [](func::FuncOp function) {
        return function.isPublic() && !function.isExternal();
      });
  if (module.getOps<KernelOp>().empty() && llvm::all_of(functions, isLowered))
    return success();
  loadLoweredDialects(module.getContext());
  SymbolTable symbols(module);
  SmallVector<OwningOpRef<KernelOp>> kernels;
  for (func::FuncOp function : functions)
    if (!(kernels.emplace_back(convertFunction(function, symbols))))
      return failure();
  for (auto [function, kernel] : llvm::zip(functions, kernels))
    OpBuilder(function).insert(kernel.release());
  for (Operation &op : llvm::make_early_inc_range(module.getOps()))
    if (auto kernel = dyn_cast<KernelOp>(op);
        kernel ? kernel.isPrivate() && !kernel.getFunction()
               : isa<func::FuncOp, memref::GlobalOp>(op))
      op.erase();
  return success();
}

} // namespace mlir::loopy
