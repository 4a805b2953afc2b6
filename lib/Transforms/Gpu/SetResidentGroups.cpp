// --set-resident-groups: says how many groups should share a multiprocessor.

#include "LoopyDialect/Transforms/GpuPasses.h"
#include "LoopyDialect/Transforms/KernelPass.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_SETRESIDENTGROUPS
#include "LoopyDialect/Transforms/GpuPasses.h.inc"

LogicalResult setResidentGroups(KernelOp kernel,
                                const SetResidentGroupsOptions &options) {
  if (options.count < 1 || options.count > maxResidentGroups)
    return emitError(kernel.getLoc())
           << "'count' must be between 1 and " << maxResidentGroups
           << ", but is " << options.count;
  kernel->setDiscardableAttr(
      residentGroupsMark,
      Builder(kernel.getContext()).getI32IntegerAttr(options.count));
  return success();
}

namespace {

struct SetResidentGroupsPass
    : KernelPass<impl::SetResidentGroupsBase<SetResidentGroupsPass>> {
  using KernelPass::KernelPass;

  LogicalResult transform(KernelOp op) override {
    return setResidentGroups(op, {count});
  }
};

} // namespace
} // namespace mlir::loopy
