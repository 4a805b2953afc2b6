// --tag-inames and --untag-inames: say how loops are carried out.

#include "LoopyDialect/Analysis/Match.h"
#include "LoopyDialect/Transforms/Loops.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

using Tags = SmallVector<std::pair<Value, Tag>>;

static LogicalResult checkFree(Transaction &edit, InameOp iname, TagAttr old,
                               TagAttr tag) {
  if (!old || old == tag || old.getKind() == TagKind::LocalAuto)
    return success();
  InFlightDiagnostic error = edit.emitError();
  error << "the iname '" << iname.getName() << "' is already tagged "
        << old.str();
  error.attachNote() << "the option 'force' replaces the tag";
  return error;
}

static bool keepsLoop(TagAttr tag) {
  return !tag || llvm::is_contained(
                     {TagKind::Unroll, TagKind::UnrollHint, TagKind::Ordered},
                     tag.getKind());
}

static LogicalResult setTags(Transaction &edit, StringRef pass, StringRef verb,
                             ArrayRef<std::pair<Value, Tag>> tags, bool force) {
  llvm::MapVector<Value, TagAttr> wanted;
  bool keepsLoops = true;
  for (auto [iname, tag] : tags) {
    TagAttr &last =
        wanted.try_emplace(iname, asIname(iname).getTagAttr()).first->second;
    TagAttr old = std::exchange(last, tag.get(edit.getContext()));
    if (!force && failed(checkFree(edit, asIname(iname), old, last)))
      return failure();
    keepsLoops &= keepsLoop(old) && keepsLoop(last);
  }
  auto set = [&] {
    for (auto [iname, tag] : wanted)
      asIname(iname).setTagAttr(tag);
    return success();
  };
  if (!keepsLoops)
    return edit.apply(pass,
                      verb + " " + quotedNames(llvm::to_vector(wanted.keys())),
                      [&](Changes &) { return set(); });
  for (Value iname : wanted.keys())
    edit.onUndo(
        [op = asIname(iname), old = asIname(iname).getTagAttr()]() mutable {
          op.setTagAttr(old);
        });
  return set();
}

LogicalResult tagInames(Transaction &edit, ArrayRef<std::pair<Value, Tag>> tags,
                        bool force) {
  return setTags(edit, "tag-inames", "tagging", tags, force);
}

LogicalResult untagInames(Transaction &edit, ValueRange inames) {
  Tags none;
  for (Value iname : inames)
    none.emplace_back(iname, Tag());
  return setTags(edit, "untag-inames", "untagging", none, /*force=*/true);
}

/// The inames that the glob before any colon in `entry` matches.
static SmallVector<Value> matchInames(KernelOp kernel, StringRef entry) {
  SmallVector<Value> inames;
  for (InameOp iname : kernel.getOps<InameOp>())
    if (matchesGlob(entry.split(':').first.trim(), iname.getName()))
      inames.push_back(iname);
  return inames;
}

static bool hasIname(KernelOp kernel, StringRef entry) {
  return !matchInames(kernel, entry).empty();
}

/// Calls `visit` with each entry of the list `flag` and the inames it names.
static LogicalResult
forEachEntry(Arguments &arguments, StringRef flag,
             function_ref<void(StringRef entry, ValueRange inames)> visit) {
  if (arguments.items(flag).empty())
    return arguments.reject() << "'" << flag << "' names no iname";
  for (const Arguments::Item &item : arguments.ownItems(flag, hasIname)) {
    auto given = dyn_cast_if_present<InameOp>(item.part);
    SmallVector<Value> inames =
        given ? SmallVector<Value>{given}
              : matchInames(arguments.getKernel(), item.text);
    StringRef pattern = StringRef(item.text).split(':').first.trim();
    if (inames.empty() && !pattern.empty() &&
        !arguments.truth("ignore-nonexistent"))
      return success(bool(arguments.getNames().requireIname(pattern)));
    visit(item.text, inames);
    if (!arguments)
      return failure();
  }
  return success();
}

const Transformation TagInamesTransformation = {
    [](Transaction &edit, Arguments &arguments) {
      Tags tags;
      auto read = [&](StringRef pair, ValueRange inames) {
        auto [pattern, text] = pair.split(':');
        if (pattern.trim().empty() || text.trim().empty())
          arguments.reject()
              << "expected INAME:TAG, but found '" << pair.str() << "'";
        Tag tag = arguments.parseTag(text.trim(), tags);
        for (Value iname : inames)
          tags.emplace_back(iname, tag);
      };
      return success(
          succeeded(forEachEntry(arguments, "tags", read)) &&
          succeeded(tagInames(edit, tags, arguments.truth("force"))));
    },
    [](Arguments &arguments) { return arguments.hasSome("tags", hasIname); }};

const Transformation UntagInamesTransformation = {
    [](Transaction &edit, Arguments &arguments) {
      SmallVector<Value> all;
      auto read = [&](StringRef, ValueRange inames) {
        llvm::append_range(all, inames);
      };
      return success(succeeded(forEachEntry(arguments, "iname", read)) &&
                     succeeded(untagInames(edit, all)));
    },
    [](Arguments &arguments) { return arguments.hasSome("iname", hasIname); }};

} // namespace mlir::loopy
