// Names, checks and tags the two inames that replace a divided one.

#include "Halves.h"
#include "Within.h"

namespace mlir::loopy {

static LogicalResult checkDivisible(KernelOp kernel, InameOp iname,
                                    const HalvesOptions &options) {
  ArrayRef<int64_t> slabs = options.slabs;
  if (!slabs.empty() && (slabs.size() != 2 || slabs[0] < 0 || slabs[1] < 0))
    return emitError(kernel.getLoc())
           << "'slabs' takes two numbers that are not negative";
  if (!options.doTaggedCheck || !iname.getTagAttr() ||
      iname.hasTag(TagKind::Ordered))
    return success();
  InFlightDiagnostic error = emitError(kernel.getLoc());
  error << "cannot split '" << iname.getName() << "', which is tagged "
        << iname.getTagAttr().str();
  error.attachNote() << "remove the tag with --untag-inames first";
  return error;
}

LogicalResult divideIname(KernelOp kernel, const HalvesOptions &options,
                          Divider divide) {
  KernelNames names(kernel);
  InameOp iname = names.requireIname(options.iname);
  if (!iname || failed(checkDivisible(kernel, iname, options)))
    return failure();

  SmallVector<std::string> halves;
  SmallVector<TagAttr> tags;
  for (auto [wanted, suffix, text] :
       {std::tuple(options.outerIname, "_outer", options.outerTag),
        std::tuple(options.innerIname, "_inner", options.innerTag)}) {
    auto name = chooseName(names, wanted, options.iname + suffix);
    if (failed(name))
      return failure();
    auto tag = text.empty() ? iname.getTagAttr() : parseInameTag(kernel, text);
    if (failed(tag))
      return failure();
    halves.push_back(*name);
    tags.push_back(*tag);
  }

  return editLoopsWithin(
      kernel, iname.getResult(), options.within,
      "splitting '" + options.iname + "' in only some instructions",
      [&](KernelSets &sets, ValueRange inames) {
        FailureOr<SplitLoops> loops =
            divide(sets, inames[0], halves[0], halves[1]);
        if (failed(loops))
          return failure();
        loops->outer.setTagAttr(tags[0]);
        loops->inner.setTagAttr(tags[1]);
        if (llvm::any_of(options.slabs, [](int64_t n) { return n > 0; }))
          loops->outer.setSlabs(options.slabs);
        return success();
      });
}

} // namespace mlir::loopy
