// Names, checks and tags the two inames that replace a divided one.

#include "Halves.h"

namespace mlir::loopy {

static LogicalResult checkDivisible(Transaction &edit, InameOp iname,
                                    const Division &how) {
  ArrayRef<int64_t> slabs = how.slabs;
  if (!slabs.empty() && (slabs.size() != 2 || slabs[0] < 0 || slabs[1] < 0))
    return edit.emitError()
           << "'slabs' takes two numbers that are not negative";
  if (!how.refusesTagged || !iname.getTagAttr() ||
      iname.hasTag(TagKind::Ordered))
    return success();
  InFlightDiagnostic error = edit.emitError();
  error << "cannot split '" << iname.getName() << "', which is tagged "
        << iname.getTagAttr().str();
  error.attachNote() << "remove the tag with --untag-inames first";
  return error;
}

FailureOr<Halves> divideIname(Transaction &edit, StringRef pass, Value iname,
                              const Division &how, Divider divide) {
  if (failed(checkDivisible(edit, asIname(iname), how)))
    return failure();
  KernelNames names(edit.getKernel());
  std::string name = nameOf(iname).str();
  FailureOr<std::string> outer, inner;
  if (failed(outer = chooseName(names, how.outerName, name + "_outer")) ||
      failed(inner = chooseName(names, how.innerName, name + "_inner")))
    return failure();

  Tag whole = asIname(iname).getTagAttr();
  FailureOr<Halves> halves;
  auto setTags = [&](Tag first, Tag second) {
    halves->outer.setTagAttr(first.get(edit.getContext()));
    halves->inner.setTagAttr(second.get(edit.getContext()));
    return success();
  };
  Tag outerTag = how.outerTag.value_or(whole);
  Tag innerTag = how.innerTag.value_or(whole);
  std::string action = "splitting '" + name + "'";
  if (outerTag || innerTag)
    action += " with these tags";
  // Halves that hide the whole's value are tagged in a step of their own, in
  // which both sides have them.
  bool isOpaque = false;
  auto replace = [&](Value part, Changes &changes) {
    KernelSets sets(edit.getKernel());
    halves = divide(sets, changes, part, *outer, *inner);
    if (failed(halves))
      return failure();
    if (llvm::any_of(how.slabs, [](int64_t n) { return n > 0; }))
      halves->outer.setSlabs(how.slabs);
    isOpaque = !changes.inames.back().value;
    return isOpaque ? setTags(whole, whole) : setTags(outerTag, innerTag);
  };
  auto steps = [&](ValueRange parts) {
    if (failed(edit.apply(pass, action, [&](Changes &changes) {
          return replace(parts[0], changes);
        })))
      return failure();
    return isOpaque ? edit.apply(pass, action,
                                 [&](Changes &) {
                                   return setTags(outerTag, innerTag);
                                 })
                    : success();
  };
  if (failed(editLoopsWithin(
          edit, pass, iname, how.within,
          "splitting '" + name + "' in only some instructions", steps)))
    return failure();
  return halves;
}

Division readDivision(Arguments &arguments) {
  auto readTag = [&](StringRef flag) {
    return arguments.text(flag).empty() ? std::nullopt
                                        : std::optional(arguments.tag(flag));
  };
  return {readTag("outer-tag"),
          readTag("inner-tag"),
          arguments.text("outer-iname"),
          arguments.text("inner-iname"),
          SmallVector<int64_t, 2>(arguments.numbers("slabs")),
          arguments.truth("do-tagged-check"),
          arguments.instructions("within", Arguments::Optional)};
}

} // namespace mlir::loopy
