// Applies an edit of inames to some instructions only.

#include "Within.h"
#include "LoopyDialect/Dialect/Editing.h"

namespace mlir::loopy {

FailureOr<LoopUsers> findLoopUsers(KernelOp kernel, ValueRange inames,
                                   ArrayRef<InstructionOp> within) {
  DenseSet<InstructionOp> chosen(llvm::from_range, within);
  LoopUsers users;
  for (InstructionOp instruction : kernel.getOps<InstructionOp>()) {
    SetVector<Value> loops = loopsOf(instruction);
    if (llvm::any_of(inames, [&](Value v) { return loops.contains(v); }))
      (within.empty() || chosen.contains(instruction) ? users.matched
                                                      : users.others)
          .push_back(instruction);
  }
  if (users.matched.empty() && !within.empty())
    return emitError(kernel.getLoc())
           << "no instruction that 'within' matches runs over "
           << quotedNames(inames);
  return users;
}

void forgetIndependence(Value iname) {
  if (asIname(iname)->removeDiscardableAttr(independentMark))
    asIname(iname)->setDiscardableAttr(dependentMark,
                                       UnitAttr::get(iname.getContext()));
}

LogicalResult repeatInLoop(ArrayRef<InstructionOp> instructions, Value iname,
                           const Twine &action) {
  KernelSets sets(asIname(iname).getParentOp());
  for (InstructionOp instruction : instructions) {
    if (instruction.isWithin(iname))
      continue;
    auto refuse = [&] {
      return emitError(instruction.getLoc()) << action << " is not possible: '"
                                             << instruction.getName() << "' ";
    };
    if (loopsOf(instruction).contains(iname))
      return refuse() << "reduces over or sweeps '" << nameOf(iname) << "'";
    for (Value bound : sets.dataParameters(iname))
      if (writtenVariables(instruction).contains(bound))
        return refuse() << "writes '" << nameOf(bound) << "', which bounds '"
                        << nameOf(iname) << "'";
    instruction.addIname(iname);
    forgetIndependence(iname);
  }
  return success();
}

void copyAnnotations(KernelOp kernel, ValueRange inames, ValueRange copies) {
  IRMapping mapping;
  mapping.map(inames, copies);
  for (auto [iname, copy] : llvm::zip(inames, copies))
    asIname(copy).setTagAttr(asIname(iname).getTagAttr());
  for (PriorityOp priority : kernel.list<PriorityOp>())
    if (llvm::any_of(priority.getInames(),
                     [&](Value iname) { return mapping.contains(iname); }))
      OpBuilder(priority).clone(*priority, mapping);
}

LogicalResult editLoopsWithin(Transaction &edit, StringRef pass,
                              ValueRange inames, ArrayRef<InstructionOp> within,
                              const Twine &action,
                              function_ref<LogicalResult(ValueRange)> steps) {
  KernelOp kernel = edit.getKernel();
  FailureOr<LoopUsers> users = LoopUsers();
  if (!within.empty() && failed(users = findLoopUsers(kernel, inames, within)))
    return failure();
  // No name that a user can choose has a prime.
  auto names = llvm::map_to_vector(
      inames, [](Value iname) { return nameOf(iname).str() + "'"; });
  FailureOr<SmallVector<Value>> copies = SmallVector<Value>(inames);
  auto separate = [&](Changes &changes) {
    KernelSets sets(kernel);
    copies = duplicateLoops(sets, inames, names, users->matched);
    if (failed(copies))
      return failure();
    copyAnnotations(kernel, inames, *copies);
    for (auto [iname, copy] : llvm::zip(inames, *copies))
      changes.move(iname, copy);
    return success();
  };
  return edit.group(pass, [&] {
    return success((users->others.empty() ||
                    succeeded(edit.apply(pass, action, separate))) &&
                   succeeded(steps(*copies)));
  });
}

void renameInPlace(KernelSets &sets, Value iname, StringRef name) {
  asIname(iname).setName(name);
  for (Operation *user : llvm::to_vector(iname.getUsers()))
    if (auto domain = dyn_cast<DomainOp>(user))
      sets.replaceDomain(domain, llvm::to_vector(domain.getInames()),
                         sets.domain(domain));
}

FailureOr<std::string> chooseName(KernelNames &names, StringRef wanted,
                                  const Twine &fallback) {
  if (wanted.empty())
    return names.freshName(fallback);
  if (failed(names.claimName(wanted)))
    return failure();
  return wanted.str();
}

} // namespace mlir::loopy
