// --split-iname: replaces a loop by an outer one and one of fixed length.

#include "Halves.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/LoopPasses.h"
#include "Parallelism.h"
#include "Within.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_SPLITINAME
#include "LoopyDialect/Transforms/LoopPasses.h.inc"

LogicalResult splitIname(KernelOp kernel, const SplitInameOptions &options) {
  if ((options.innerLength || !options.iname.empty()) &&
      failed(checkSize(kernel, "inner-length", options.innerLength)))
    return failure();
  if (options.iname.empty())
    return splitParallelIname(kernel, options);
  return divideIname(
      kernel, HalvesOptions(options),
      [&](KernelSets &sets, Value iname, StringRef outer, StringRef inner) {
        return splitLoop(sets, iname, options.innerLength, outer, inner);
      });
}

namespace {

struct SplitInamePass : KernelPass<impl::SplitInameBase<SplitInamePass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    if (iname.empty())
      return !op.getFunction();
    return hasInames(op, iname.getValue()) && hasMatch(op, within);
  }

  LogicalResult transform(KernelOp op) override {
    return splitIname(op, {iname, innerLength, outerIname, innerIname, outerTag,
                           innerTag, llvm::to_vector(slabs), doTaggedCheck,
                           within});
  }
};

} // namespace
} // namespace mlir::loopy
