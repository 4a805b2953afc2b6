// What --split-iname and --chunk-iname share.

#ifndef LOOPY_LIB_TRANSFORMS_LOOPS_HALVES_H
#define LOOPY_LIB_TRANSFORMS_LOOPS_HALVES_H

#include "LoopyDialect/Transforms/Inames.h"

namespace mlir::loopy {

/// The options that both passes have.
struct HalvesOptions {
  template <typename Options>
  explicit HalvesOptions(const Options &options)
      : iname(options.iname), outerIname(options.outerIname),
        innerIname(options.innerIname), outerTag(options.outerTag),
        innerTag(options.innerTag), within(options.within),
        slabs(options.slabs), doTaggedCheck(options.doTaggedCheck) {}

  StringRef iname, outerIname, innerIname, outerTag, innerTag, within;
  ArrayRef<int64_t> slabs;
  bool doTaggedCheck;
};

/// Replaces an iname everywhere by two with the given names.
using Divider = function_ref<FailureOr<SplitLoops>(
    KernelSets &, Value iname, StringRef outerName, StringRef innerName)>;

/// Checks the options, calls `divide`, and tags the halves.
LogicalResult divideIname(KernelOp kernel, const HalvesOptions &options,
                          Divider divide);

} // namespace mlir::loopy

#endif
