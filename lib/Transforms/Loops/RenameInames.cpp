// Distributes and fuses loops, and erases the inames that this leaves unused.

#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/LoopPasses.h"
#include "Within.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_DUPLICATEINAMES
#define GEN_PASS_DEF_RENAMEINAME
#define GEN_PASS_DEF_RENAMEINAMES
#define GEN_PASS_DEF_REMOVEUNUSEDINAMES
#include "LoopyDialect/Transforms/LoopPasses.h.inc"

static FailureOr<SmallVector<std::string>>
nameCopies(KernelOp kernel, const DuplicateInamesOptions &options) {
  size_t count = options.inames.size();
  if (!options.newInames.empty() && options.newInames.size() != count)
    return emitError(kernel.getLoc())
           << "'new-inames' must have one name for each of the " << count
           << " inames, but has " << options.newInames.size();
  KernelNames known(kernel);
  SmallVector<std::string> names;
  for (auto [position, old] : llvm::enumerate(options.inames)) {
    auto name = chooseName(
        known, options.newInames.empty() ? "" : options.newInames[position],
        old + options.suffix);
    if (failed(name))
      return failure();
    names.push_back(*name);
  }
  return names;
}

static FailureOr<SmallVector<TagAttr>>
tagsOfCopies(KernelOp kernel, const DuplicateInamesOptions &options,
             ArrayRef<std::string> names) {
  SmallVector<TagAttr> tags(names.size());
  for (StringRef pair : options.tags) {
    auto [name, text] = pair.split(':');
    size_t position = 0;
    while (position < names.size() && names[position] != name &&
           options.inames[position] != name)
      ++position;
    if (position == names.size() || text.empty())
      return emitError(kernel.getLoc())
             << "expected INAME:TAG for a duplicated iname, but found '" << pair
             << "'";
    FailureOr<TagAttr> tag = parseInameTag(kernel, text);
    if (failed(tag))
      return failure();
    tags[position] = *tag;
  }
  return tags;
}

LogicalResult duplicateInames(KernelOp kernel,
                              const DuplicateInamesOptions &options) {
  auto inames = requireInames(kernel, options.inames, "inames");
  if (failed(inames))
    return failure();
  auto names = nameCopies(kernel, options);
  if (failed(names))
    return failure();
  auto tags = tagsOfCopies(kernel, options, *names);
  if (failed(tags))
    return failure();
  auto users = findLoopUsers(kernel, *inames, options.within);
  if (failed(users))
    return failure();
  return editKeepingOrder(
      kernel, "duplicating " + quotedNames(*inames), [&](FormerInames &former) {
        KernelSets sets(kernel);
        pinNesting(sets, *users);
        auto copies = duplicateLoops(sets, *inames, *names, users->matched);
        if (failed(copies))
          return failure();
        for (auto [iname, copy, tag] : llvm::zip(*inames, *copies, *tags)) {
          asIname(copy).setTagAttr(tag);
          former.push_back(FormerIname::renamed(iname, copy));
        }
        return success();
      });
}

namespace {

/// One list of loops that a statement runs over, and its points.
struct Statement {
  InstructionOp instruction;
  SmallVector<Value> inames;
  isl::Set points;
};

} // namespace

/// The distinct statements of the kernel, as they should be once `old` is
/// `target`.
static FailureOr<SmallVector<Statement>>
expectedStatements(KernelSets &sets, Value old, Value target,
                   const Twine &action) {
  SmallVector<Statement> statements;
  llvm::BumpPtrAllocator arena;
  DenseSet<ArrayRef<Value>> seen;
  for (InstructionOp instruction : sets.getKernel().getOps<InstructionOp>())
    for (SmallVector<Value> inames :
         {SmallVector<Value>(instruction.getWithin()),
          llvm::to_vector(loopsOf(instruction))}) {
      if (seen.contains(inames))
        continue;
      seen.insert(ArrayRef(inames).copy(arena));
      isl::Set points = sets.instances(inames);
      if (llvm::is_contained(inames, old)) {
        // Two reductions side by side may share an iname.
        bool hasBoth = llvm::is_contained(inames, target);
        if (hasBoth &&
            (instruction.isWithin(old) || instruction.isWithin(target) ||
             instruction
                 .walk([&](YieldOp yield) {
                   SmallVector<Value> loops = enclosingInames(yield);
                   return llvm::is_contained(loops, old) &&
                                  llvm::is_contained(loops, target)
                              ? WalkResult::interrupt()
                              : WalkResult::advance();
                 })
                 .wasInterrupted()))
          return emitError(instruction.getLoc())
                 << action << " is not possible: '" << instruction.getName()
                 << "' runs over both";
        if (hasBoth) {
          llvm::erase(inames, target);
          points = sets.instances(inames);
        }
        points = substitute(sets, points, old, target);
        llvm::replace(inames, old, target);
      }
      statements.push_back({instruction, inames, points});
    }
  return statements;
}

/// Rewrites the domains that mention `old`, so that `target` can replace it.
static LogicalResult mergeDomains(KernelSets &sets, Value old, Value target) {
  for (Operation *user : llvm::to_vector(old.getUsers())) {
    auto domain = dyn_cast<DomainOp>(user);
    if (!domain)
      continue;
    SmallVector<Value> rest = domain.getInames();
    llvm::erase(rest, old);
    isl::Set set = sets.domain(domain);
    isl::Set without = isl::projectOut(set, sets.id(old));
    bool isIndependent =
        isl::isSubset(without & isl::projectOut(set, sets.ids(rest)), set) ==
        isl::Answer::Yes;
    if (!isIndependent)
      without = isl::projectOut(set & isl::eq(sets.of(old), sets.of(target)),
                                sets.id(old));
    DomainOp edited = sets.replaceDomain(domain, rest, isl::coalesce(without));
    if (!edited)
      return reportHardDomain(sets.getKernel(), old);
    if (rest.empty())
      edited.erase();
  }
  return success();
}

/// Moves the matched users of `old` into the loop `target`.
static LogicalResult fuseLoops(KernelOp kernel, Value old, Value target,
                               const LoopUsers &users, bool checksDomains,
                               const Twine &action) {
  KernelSets sets(kernel);
  pinNesting(sets, users);
  pinNesting(sets, *findLoopUsers(kernel, target, ""));
  if (!users.others.empty()) {
    auto copy = duplicateLoops(sets, old, nameOf(old).str(), users.matched);
    if (failed(copy))
      return failure();
    old = copy->front();
  }
  auto statements = expectedStatements(sets, old, target, action);
  if (failed(statements) || failed(mergeDomains(sets, old, target)))
    return failure();
  replaceLoopUses(old, target);
  old.replaceAllUsesWith(target);
  old.getDefiningOp()->erase();
  sets.refresh();
  return success(!checksDomains ||
                 llvm::all_of(*statements, [&](const Statement &s) {
                   return succeeded(
                       checkSamePoints(sets, s.instruction, s.inames, s.points,
                                       sets.instances(s.inames), action));
                 }));
}

static LogicalResult renameOnto(KernelOp kernel, InameOp old, InameOp target,
                                const RenameInameOptions &options) {
  std::string action =
      "renaming '" + options.oldIname + "' to '" + options.newIname + "'";
  TagAttr tag = options.preserveTags ? old.getTagAttr() : TagAttr();
  if (tag && target.getTagAttr() && tag != target.getTagAttr()) {
    InFlightDiagnostic error = emitError(kernel.getLoc());
    error << action << " is not possible: they are tagged " << tag.str()
          << " and " << target.getTagAttr().str();
    error.attachNote() << "preserve-tags=false keeps the second tag";
    return error;
  }
  auto users = findLoopUsers(kernel, old.getResult(), options.within);
  if (failed(users))
    return failure();
  return editKeepingOrder(kernel, action, [&](FormerInames &former) {
    former.push_back(FormerIname::renamed(old, target));
    if (tag)
      target.setTagAttr(tag);
    return fuseLoops(kernel, old, target, *users, options.raiseOnDomainMismatch,
                     action);
  });
}

LogicalResult renameIname(KernelOp kernel, const RenameInameOptions &options) {
  KernelNames names(kernel);
  InameOp old = names.requireIname(options.oldIname);
  if (!old)
    return failure();
  if (InameOp target = names.findIname(options.newIname)) {
    if (options.existingOk)
      return old == target ? success()
                           : renameOnto(kernel, old, target, options);
    InFlightDiagnostic error = emitError(kernel.getLoc());
    error << "there is an iname '" << options.newIname << "' already";
    error.attachNote() << "the option 'existing-ok' fuses the two loops";
    return error;
  }
  if (failed(names.claimName(options.newIname)))
    return failure();
  return editLoopsWithin(kernel, old.getResult(), options.within,
                         "renaming '" + options.oldIname +
                             "' in only some instructions",
                         [&](KernelSets &sets, ValueRange inames) {
                           renameInPlace(sets, inames[0], options.newIname);
                           if (!options.preserveTags)
                             asIname(inames[0]).removeTagAttr();
                           return success();
                         });
}

LogicalResult renameInames(KernelOp kernel,
                           const RenameInamesOptions &options) {
  if (failed(requireInames(kernel, options.oldInames, "old-inames")))
    return failure();
  return editOrRestore(kernel, [&] {
    bool mayExist = options.existingOk;
    return success(llvm::all_of(options.oldInames, [&](const std::string &old) {
      return succeeded(renameIname(
          kernel,
          {old, options.newIname, std::exchange(mayExist, true), options.within,
           options.raiseOnDomainMismatch, /*preserveTags=*/false}));
    }));
  });
}

LogicalResult removeUnusedInames(KernelOp kernel,
                                 const RemoveUnusedInamesOptions &options) {
  FailureOr<SmallVector<Value>> inames =
      llvm::to_vector_of<Value>(kernel.getOps<InameOp>());
  if (!options.inames.empty())
    inames = requireInames(kernel, options.inames, "inames");
  KernelSets sets(kernel);
  return failed(inames) ? failure() : eraseUnusedInames(sets, *inames);
}

namespace {

struct DuplicateInamesPass
    : KernelPass<impl::DuplicateInamesBase<DuplicateInamesPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    return hasInames(op, *inames) && hasMatch(op, within);
  }

  LogicalResult transform(KernelOp op) override {
    return duplicateInames(op, {llvm::to_vector(inames), within,
                                llvm::to_vector(newInames), suffix,
                                llvm::to_vector(tags)});
  }
};

struct RenameInamePass : KernelPass<impl::RenameInameBase<RenameInamePass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    return hasInames(op, oldIname.getValue()) && hasMatch(op, within);
  }

  LogicalResult transform(KernelOp op) override {
    return renameIname(op, {oldIname, newIname, existingOk, within,
                            raiseOnDomainMismatch, preserveTags});
  }
};

struct RenameInamesPass : KernelPass<impl::RenameInamesBase<RenameInamesPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    return hasInames(op, *oldInames) && hasMatch(op, within);
  }

  LogicalResult transform(KernelOp op) override {
    return renameInames(op, {llvm::to_vector(oldInames), newIname, existingOk,
                             within, raiseOnDomainMismatch});
  }
};

struct RemoveUnusedInamesPass
    : KernelPass<impl::RemoveUnusedInamesBase<RemoveUnusedInamesPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override { return hasInames(op, *inames); }

  LogicalResult transform(KernelOp op) override {
    return removeUnusedInames(op, {llvm::to_vector(inames)});
  }
};

} // namespace
} // namespace mlir::loopy
