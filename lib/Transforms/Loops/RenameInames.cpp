// --rename-iname and --rename-inames: give a loop another name, or fuse it with
// the loop of that name.

#include "LoopyDialect/Dialect/Checkpoint.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "Within.h"

namespace mlir::loopy {

/// Two reductions side by side may share an iname, but two nested loops may
/// not.
static bool runsOverBoth(InstructionOp instruction, Value a, Value b) {
  SetVector<Value> all = loopsOf(instruction);
  auto check = [&](YieldOp yield) {
    SmallVector<Value> loops = enclosingInames(yield);
    return llvm::is_contained(loops, a) && llvm::is_contained(loops, b)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return all.contains(a) && all.contains(b) &&
         (instruction.isWithin(a) || instruction.isWithin(b) ||
          instruction.walk(check).wasInterrupted());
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
      eraseDeclaration(edited);
  }
  return success();
}

/// Moves the matched users of `old` into the loop `target`.
static LogicalResult fuseLoops(KernelOp kernel, Value old, Value target,
                               const LoopUsers &users) {
  KernelSets sets(kernel);
  if (!users.others.empty()) {
    auto copy = duplicateLoops(sets, old, nameOf(old).str(), users.matched);
    if (failed(copy))
      return failure();
    old = copy->front();
  }
  if (failed(mergeDomains(sets, old, target)))
    return failure();
  forgetIndependence(old);
  forgetIndependence(target);
  if (Attribute mark = asIname(old)->getDiscardableAttr(dependentMark))
    asIname(target)->setDiscardableAttr(dependentMark, mark);
  replaceLoopUses(old, target);
  old.replaceAllUsesWith(target);
  eraseDeclaration(old.getDefiningOp());
  return success();
}

LogicalResult fuseInames(Transaction &edit, Value iname, Value target,
                         const Renaming &how) {
  if (iname == target)
    return success();
  std::string action =
      ("renaming '" + nameOf(iname) + "' to '" + nameOf(target) + "'").str();
  TagAttr tag = how.keepsTag ? asIname(iname).getTagAttr() : TagAttr();
  if (TagAttr other = asIname(target).getTagAttr();
      tag && other && tag != other) {
    InFlightDiagnostic error = edit.emitError();
    error << action << " is not possible: they are tagged " << tag.str()
          << " and " << other.str();
    error.attachNote() << "preserve-tags=false keeps the second tag";
    return error;
  }
  auto users = findLoopUsers(edit.getKernel(), iname, how.within);
  if (failed(users))
    return failure();
  for (InstructionOp instruction : users->matched)
    if (runsOverBoth(instruction, iname, target))
      return emitError(instruction.getLoc())
             << action << " is not possible: '" << instruction.getName()
             << "' runs over both";
  return edit.apply("rename-iname", action, [&](Changes &changes) {
    changes.move(iname, target);
    changes.changesPoints = how.mayChangePoints;
    if (tag)
      asIname(target).setTagAttr(tag);
    return fuseLoops(edit.getKernel(), iname, target, *users);
  });
}

FailureOr<InameOp> renameIname(Transaction &edit, Value iname, StringRef name,
                               const Renaming &how) {
  if (failed(KernelNames(edit.getKernel()).claimName(name)))
    return failure();
  std::string action = ("renaming '" + nameOf(iname) + "'").str();
  InameOp renamed;
  auto rename = [&](ValueRange inames) {
    renamed = asIname(inames[0]);
    return edit.apply("rename-iname", action, [&](Changes &changes) {
      KernelSets sets(edit.getKernel());
      changes.rename(renamed.getName(), renamed);
      renameInPlace(sets, renamed, name);
      if (!how.keepsTag)
        renamed.removeTagAttr();
      return success();
    });
  };
  if (failed(editLoopsWithin(edit, "rename-iname", iname, how.within,
                             action + " in only some instructions", rename)))
    return failure();
  return renamed;
}

/// Gives each of `inames` in turn the name in the options.
static LogicalResult renameAll(Transaction &edit, Arguments &arguments,
                               ValueRange inames, bool keepsTags) {
  Renaming how = {arguments.instructions("within", Arguments::Optional),
                  keepsTags, !arguments.truth("raise-on-domain-mismatch")};
  if (!arguments)
    return failure();
  std::string name = arguments.text("new-iname");
  FailureOr<InameOp> target = arguments.getNames().findIname(name);
  if (*target && !arguments.truth("existing-ok")) {
    InFlightDiagnostic error = edit.emitError();
    error << "there is an iname '" << name << "' already";
    error.attachNote() << "the option 'existing-ok' fuses the two loops";
    return error;
  }
  return success(llvm::all_of(inames, [&](Value iname) {
    return *target ? succeeded(fuseInames(edit, iname, *target, how))
                   : succeeded(target = renameIname(edit, iname, name, how));
  }));
}

const Transformation RenameInameTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      InameOp iname = arguments.iname("old-iname");
      return arguments
                 ? LogicalResult(renameAll(edit, arguments, iname.getResult(),
                                           arguments.truth("preserve-tags")))
                 : failure();
    },
    [](Arguments &arguments) {
      return arguments.hasInames("old-iname") && arguments.hasMatch("within");
    }};

const Transformation RenameInamesTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      return edit.group("rename-inames", [&] {
        return renameAll(edit, arguments, arguments.inames("old-inames"),
                         /*keepsTags=*/false);
      });
    },
    [](Arguments &arguments) {
      return arguments.hasInames("old-inames") && arguments.hasMatch("within");
    }};

} // namespace mlir::loopy
