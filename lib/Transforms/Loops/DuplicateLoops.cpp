// Gives some statements copies of their inames.
//
// With `D` a domain and `D'` the same over the copies, `D and D'` is exact for
// a statement in either version, since the other's inames can equal its own.

#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Inames.h"

namespace mlir::loopy {

namespace {

/// A domain's constraints on the copies.
struct DomainCopy {
  DomainOp domain;
  SmallVector<Value> copies;
  isl::Set set;
  /// Whether they form a new domain, or else replace the old one.
  bool isSeparate = false;
};

} // namespace

static DomainCopy copyDomain(KernelSets &sets, DomainOp domain,
                             const IRMapping &copies) {
  isl::Set original = sets.domain(domain), set = original;
  DomainCopy result = {domain};
  SmallVector<Value> others;
  bool hasNewOuter = false;
  for (Value iname : domain->getOperands()) {
    bool isOwn = llvm::is_contained(domain.getInames(), iname);
    Value copy = copies.lookupOrNull(iname);
    if (copy)
      set = isl::projectOut(set & isl::eq(sets.of(iname), sets.of(copy)),
                            sets.id(iname));
    if (isOwn)
      (copy ? result.copies : others).push_back(copy ? copy : iname);
    hasNewOuter |= copy && !isOwn;
  }
  isl::Set alone = isl::projectOut(set, sets.ids(others));
  result.isSeparate =
      others.empty() ||
      (!hasNewOuter &&
       isl::isSubset(alone & isl::projectOut(set, sets.ids(result.copies)),
                     set) == isl::Answer::Yes);
  result.set = isl::coalesce(result.isSeparate ? alone : original & set);
  return result;
}

/// Creates the copies and their domains, for statements that run over `loops`.
static FailureOr<SmallVector<Value>>
createCopies(KernelSets &sets, ValueRange inames, ArrayRef<std::string> names,
             SetVector<Value> loops, IRMapping &mapping) {
  SmallVector<Value> copies;
  for (auto [iname, name] : llvm::zip_equal(inames, names)) {
    copies.push_back(createInames(iname, name).front());
    for (StringRef mark : {independentMark, dependentMark})
      if (Attribute value = asIname(iname)->getDiscardableAttr(mark))
        asIname(copies.back())->setDiscardableAttr(mark, value);
  }
  mapping.map(inames, copies);

  loops.insert_range(inames);
  SmallVector<DomainCopy> edits;
  for (DomainOp domain : sets.domainsOf(loops.getArrayRef()))
    if (llvm::any_of(domain->getOperands(),
                     [&](Value iname) { return mapping.contains(iname); }))
      edits.push_back(copyDomain(sets, domain, mapping));
  if (llvm::any_of(edits, [](const DomainCopy &edit) { return !edit.set; })) {
    for (Value copy : copies)
      copy.getDefiningOp()->erase();
    return reportHardDomain(sets.getKernel(), inames);
  }

  for (DomainCopy &edit : edits) {
    OpBuilder builder(edit.domain->getContext());
    builder.setInsertionPointAfter(edit.domain);
    SmallVector<Value> both = edit.domain.getInames();
    llvm::append_range(both, edit.copies);
    if (edit.isSeparate)
      sets.createDomain(builder, edit.domain.getLoc(), edit.copies, edit.set);
    else
      sets.replaceDomain(edit.domain, both, edit.set);
  }
  return copies;
}

static void useCopies(Operation *root, const IRMapping &mapping) {
  root->walk([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands())
      if (Value copy = mapping.lookupOrNull(operand.get()))
        operand.set(copy);
  });
}

FailureOr<SmallVector<Value>>
duplicateLoops(KernelSets &sets, ValueRange inames, ArrayRef<std::string> names,
               ArrayRef<InstructionOp> instructions) {
  SetVector<Value> loops;
  for (InstructionOp instruction : instructions)
    loops.set_union(loopsOf(instruction));
  IRMapping mapping;
  auto copies = createCopies(sets, inames, names, loops, mapping);
  if (failed(copies))
    return failure();
  bool isCaptured = llvm::any_of(inames, [](Value iname) {
    return llvm::any_of(iname.getUsers(), [](Operation *user) {
      return user->getParentOfType<RuleOp>();
    });
  });
  if (isCaptured)
    for (RuleOp rule : unshareRules(sets.getKernel(), instructions))
      useCopies(rule, mapping);
  for (InstructionOp instruction : instructions)
    useCopies(instruction, mapping);
  return copies;
}

FailureOr<SmallVector<Value>> duplicateLoops(KernelSets &sets,
                                             ValueRange inames,
                                             ArrayRef<std::string> names,
                                             ReduceOp reduction) {
  auto capturesIname = [&](ApplyOp use) {
    bool captures = false;
    walkThroughRules(use.getRuleOp(), [&](Operation *op) {
      captures |= llvm::any_of(op->getOperands(), [&](Value operand) {
        return llvm::is_contained(inames, operand);
      });
    });
    return captures;
  };
  if (failed(expandRuleUses(reduction, capturesIname)))
    return failure();
  IRMapping mapping;
  auto copies = createCopies(sets, inames, names, loopsOf(reduction), mapping);
  if (succeeded(copies))
    useCopies(reduction, mapping);
  return copies;
}

} // namespace mlir::loopy
