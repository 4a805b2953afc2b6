// --tag-inames and --untag-inames: say how loops are carried out.

#include "LoopyDialect/Analysis/Match.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/LoopPasses.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_TAGINAMES
#define GEN_PASS_DEF_UNTAGINAMES
#include "LoopyDialect/Transforms/LoopPasses.h.inc"

static TagAttr firstUnusedAxis(KernelOp kernel, TagKind kind) {
  DenseSet<Attribute> used;
  for (InameOp iname : kernel.getOps<InameOp>())
    used.insert(iname.getTagAttr());
  unsigned axis = 0;
  while (used.contains(TagAttr::get(kernel.getContext(), kind, axis)))
    ++axis;
  return TagAttr::get(kernel.getContext(), kind, axis);
}

FailureOr<TagAttr> parseInameTag(KernelOp kernel, StringRef text) {
  if (text.empty() || text == "for")
    return TagAttr();
  if (text.consume_front("like.")) {
    if (InameOp model = KernelNames(kernel).requireIname(text))
      return model.getTagAttr();
    return failure();
  }
  if (text == "unused.g" || text == "unused.l")
    return firstUnusedAxis(kernel, text.ends_with("g") ? TagKind::Group
                                                       : TagKind::Local);
  if (TagAttr tag = TagAttr::fromString(kernel.getContext(), text))
    return tag;
  InFlightDiagnostic error = emitError(kernel.getLoc());
  error << "unknown iname tag '" << text << "'";
  error.attachNote() << "the tags are g.N, l.N, l.auto, unr, unr_hint, "
                        "unr_hint.N, ilp, ilp.seq, vec, ord, for, like.INAME, "
                        "unused.g and unused.l";
  return error;
}

static SmallVector<InameOp> matchInames(KernelOp kernel, StringRef pattern) {
  return llvm::filter_to_vector(kernel.getOps<InameOp>(), [&](InameOp iname) {
    return matchesGlob(pattern, iname.getName());
  });
}

static LogicalResult setTag(KernelOp kernel, InameOp iname, TagAttr tag,
                            bool force) {
  TagAttr old = iname.getTagAttr();
  if (old && old != tag && !force && !iname.hasTag(TagKind::LocalAuto)) {
    InFlightDiagnostic error = emitError(kernel.getLoc());
    error << "the iname '" << iname.getName() << "' is already tagged "
          << old.str();
    error.attachNote() << "the option 'force' replaces the tag";
    return error;
  }
  iname.setTagAttr(tag);
  return success();
}

static LogicalResult applyPair(KernelOp kernel, StringRef pair,
                               const TagInamesOptions &options) {
  auto [pattern, text] = pair.split(':');
  if (pattern.trim().empty() || text.trim().empty())
    return emitError(kernel.getLoc())
           << "expected INAME:TAG, but found '" << pair << "'";
  SmallVector<InameOp> inames = matchInames(kernel, pattern.trim());
  if (inames.empty() && !options.ignoreNonexistent)
    return success(bool(KernelNames(kernel).requireIname(pattern.trim())));
  FailureOr<TagAttr> tag = parseInameTag(kernel, text.trim());
  return success(succeeded(tag) && llvm::all_of(inames, [&](InameOp iname) {
                   return succeeded(setTag(kernel, iname, *tag, options.force));
                 }));
}

LogicalResult tagInames(KernelOp kernel, const TagInamesOptions &options) {
  if (options.tags.empty())
    return emitError(kernel.getLoc()) << "'tags' names no iname";
  SmallVector<InameOp> inames = kernel.list<InameOp>();
  auto formerTags =
      llvm::map_to_vector(inames, [](InameOp op) { return op.getTagAttr(); });
  if (llvm::all_of(options.tags, [&](StringRef pair) {
        return succeeded(applyPair(kernel, pair, options));
      }))
    return success();
  for (auto [iname, tag] : llvm::zip(inames, formerTags))
    iname.setTagAttr(tag);
  return failure();
}

LogicalResult untagInames(KernelOp kernel, const UntagInamesOptions &options) {
  if (options.iname.empty())
    return emitError(kernel.getLoc()) << "'iname' names no iname";
  auto pairs = llvm::map_to_vector(
      options.iname, [](const std::string &name) { return name + ":for"; });
  return tagInames(kernel, {pairs, /*force=*/true});
}

namespace {

/// A pass over a list of inames, of which each kernel may have only some.
template <typename Base>
struct InameListPass : KernelPass<Base> {
  using KernelPass<Base>::KernelPass;

  static bool hasIname(KernelOp op, StringRef entry) {
    return !matchInames(op, entry.split(':').first.trim()).empty();
  }

  static bool hasAny(KernelOp op, ArrayRef<std::string> entries) {
    return llvm::any_of(entries,
                        [&](StringRef entry) { return hasIname(op, entry); });
  }

  /// `entries` without those that are meant for other kernels.
  SmallVector<std::string> entriesFor(KernelOp op,
                                      ArrayRef<std::string> entries) {
    if (!this->kernel.empty() || !hasAny(op, entries))
      return llvm::to_vector(entries);
    return llvm::filter_to_vector(entries, [&](StringRef entry) {
      return hasIname(op, entry) ||
             llvm::none_of(
                 op->getBlock()->getOps<KernelOp>(),
                 [&](KernelOp other) { return hasIname(other, entry); });
    });
  }
};

struct TagInamesPass : InameListPass<impl::TagInamesBase<TagInamesPass>> {
  using InameListPass::InameListPass;

  bool appliesTo(KernelOp op) override { return hasAny(op, *tags); }

  LogicalResult transform(KernelOp op) override {
    return tagInames(op, {entriesFor(op, *tags), force, ignoreNonexistent});
  }
};

struct UntagInamesPass : InameListPass<impl::UntagInamesBase<UntagInamesPass>> {
  using InameListPass::InameListPass;

  bool appliesTo(KernelOp op) override { return hasAny(op, *iname); }

  LogicalResult transform(KernelOp op) override {
    return untagInames(op, {entriesFor(op, *iname)});
  }
};

} // namespace
} // namespace mlir::loopy
