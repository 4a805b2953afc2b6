// Replaces calls by the instructions of their functions.

#include "CallSite.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/CallPasses.h"
#include "LoopyDialect/Transforms/KernelPass.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_INLINECALLABLEKERNEL
#include "LoopyDialect/Transforms/CallPasses.h.inc"

/// The most declarations and instructions that inlining may add to a kernel.
static constexpr size_t maxInlinedOps = 200'000;

/// The calls of the function `name` in `kernel`, or all if that is empty.
static SmallVector<CallOp> findCalls(KernelOp kernel, StringRef name = {}) {
  SmallVector<CallOp> calls;
  for (InstructionOp instruction : kernel.getOps<InstructionOp>())
    if (Block *body = instruction.getBody(); !body->empty())
      if (auto call = dyn_cast<CallOp>(body->back());
          call && (name.empty() || call.getCallee() == name))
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

LogicalResult inlineCallableKernel(KernelOp kernel,
                                   const InlineCallableKernelOptions &options) {
  if (options.functionName.empty())
    return emitError(kernel.getLoc())
           << "the option 'function-name' is missing";
  if (!requireKernel(kernel->getParentOfType<ModuleOp>(), options.functionName))
    return failure();
  SmallVector<CallOp> calls = findCalls(kernel, options.functionName);
  if (calls.empty())
    return emitError(kernel.getLoc())
           << "'" << kernel.getSymName() << "' does not call '"
           << options.functionName << "'";
  size_t size = 0;
  return editOrRestore(kernel,
                       [&] { return inlineCalls(kernel, calls, size); });
}

namespace {
struct InlinePass : ModulePass<impl::InlineCallableKernelBase<InlinePass>> {
  using ModulePass::ModulePass;

  LogicalResult transformModule(ModuleOp module) override {
    auto isCaller = [&](KernelOp op) {
      return !findCalls(op, functionName).empty();
    };
    auto callers = chooseKernels(module, kernel, isCaller);
    if (failed(callers))
      return failure();
    for (KernelOp caller : *callers)
      if (failed(inlineCallableKernel(caller, {functionName})))
        return failure();
    if (!callers->empty() && llvm::none_of(module.getOps<KernelOp>(), isCaller))
      module.lookupSymbol(functionName)->erase();
    return success();
  }
};
} // namespace

} // namespace mlir::loopy
