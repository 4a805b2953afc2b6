// Replaces calls by the instructions of their functions.

#include "CallSite.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Externals.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Calls.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

/// The most declarations and instructions that inlining may add to a kernel.
static constexpr size_t maxInlinedOps = 200'000;

/// The calls of the function `name` in `kernel`, or if that is empty, all that
/// can be inlined.
static SmallVector<CallOp> findCalls(KernelOp kernel, StringRef name = {}) {
  SmallVector<CallOp> calls;
  for (InstructionOp instruction : kernel.getOps<InstructionOp>())
    if (CallOp call = getCall(instruction);
        call && (name.empty() ? !isExternal(call) : call.getCallee() == name))
      calls.push_back(call);
  return calls;
}

static LogicalResult checkNotRecursive(KernelOp function) {
  SetVector<Operation *> reached;
  reached.insert(function);
  for (size_t i = 0; i < reached.size(); ++i)
    for (CallOp call : findCalls(cast<KernelOp>(reached[i]))) {
      if (call.getCalleeOp() == function)
        return emitError(call.getLoc())
               << "the function '" << function.getSymName()
               << "' calls itself, directly or not";
      reached.insert(call.getCalleeOp());
    }
  return success();
}

/// Inlines `calls`, and adds to `size` the ops that this brings.
static LogicalResult inlineCalls(KernelOp kernel, ArrayRef<CallOp> calls,
                                 size_t &size) {
  dropSchedule(kernel);
  SetVector<Operation *> functions;
  for (CallOp call : calls) {
    KernelOp function = call.getCalleeOp();
    if ((functions.insert(function) && failed(checkNotRecursive(function))) ||
        failed(expandRuleUses(call->getParentOp())))
      return failure();
    size += function.getBody()->getOperations().size();
    if (size > maxInlinedOps)
      return emitError(call.getLoc())
             << "inlining adds more than " << maxInlinedOps
             << " instructions and declarations to '" << kernel.getSymName()
             << "'";
  }
  Additions additions(kernel);
  SmallVector<Overlap> overlaps;
  for (CallOp call : calls)
    if (failed(inlineCall(additions, call, call.getCalleeOp(), overlaps)))
      return failure();
  if (failed(checkOverlaps(kernel, overlaps)))
    return failure();
  for (Operation *function : functions)
    adoptUnchecked(kernel, cast<KernelOp>(function));
  return success();
}

LogicalResult inlineAllCalls(KernelOp kernel) {
  size_t size = 0;
  for (auto calls = findCalls(kernel); !calls.empty();
       calls = findCalls(kernel))
    if (failed(inlineCalls(kernel, calls, size)))
      return failure();
  return success();
}

FailureOr<SmallVector<InstructionOp>> inlineCallableKernel(Transaction &edit,
                                                           KernelOp function) {
  KernelOp kernel = edit.getKernel();
  SmallVector<CallOp> calls = findCalls(kernel, function.getSymName());
  if (calls.empty())
    return edit.emitError() << "'" << kernel.getSymName() << "' does not call '"
                            << function.getSymName() << "'";
  if (function->hasAttr(externalMark))
    return edit.emitError() << "'" << function.getSymName()
                            << "' is external, so it cannot be inlined";
  size_t size = 0;
  return edit.collect<InstructionOp>([&] {
    return edit.rewrite("inline-callable-kernel",
                        [&] { return inlineCalls(kernel, calls, size); });
  });
}

static LogicalResult inlineNamed(Transaction &edit, Arguments &arguments) {
  std::string name = arguments.text("function-name");
  if (name.empty())
    return arguments.reject() << "the option 'function-name' is missing";
  KernelOp function =
      requireKernel(edit.getKernel()->getParentOfType<ModuleOp>(), name);
  return function ? LogicalResult(inlineCallableKernel(edit, function))
                  : failure();
}

/// The function goes with its last call.
static LogicalResult inlineInModule(ModuleOp module, Arguments &arguments) {
  if (failed(
          InlineCallableKernelTransformation.applyToKernels(module, arguments)))
    return failure();
  std::string name = arguments.text("function-name");
  auto function = module.lookupSymbol<KernelOp>(name);
  if (function && llvm::all_of(module.getOps<KernelOp>(), [&](KernelOp op) {
        return findCalls(op, name).empty();
      }))
    function.erase();
  return success();
}

const Transformation InlineCallableKernelTransformation = {
    inlineNamed,
    [](Arguments &arguments) {
      return !findCalls(arguments.getKernel(), arguments.text("function-name"))
                  .empty();
    },
    inlineInModule};

} // namespace mlir::loopy
