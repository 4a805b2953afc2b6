// Applies an edit of inames to some instructions only.

#include "Within.h"
#include "LoopyDialect/Analysis/Match.h"
#include "LoopyDialect/Dialect/Editing.h"

namespace mlir::loopy {

FailureOr<LoopUsers> findLoopUsers(KernelOp kernel, ValueRange inames,
                                   StringRef within) {
  auto selected = selectInstructions(kernel, within);
  if (failed(selected))
    return failure();
  DenseSet<Operation *> isMatched(selected->begin(), selected->end());
  LoopUsers users;
  for (InstructionOp instruction : kernel.getOps<InstructionOp>()) {
    SetVector<Value> loops = loopsOf(instruction);
    if (llvm::any_of(inames, [&](Value v) { return loops.contains(v); }))
      (isMatched.contains(instruction) ? users.matched : users.others)
          .push_back(instruction);
  }
  if (users.matched.empty() && !within.trim().empty())
    return emitError(kernel.getLoc())
           << "no instruction that matches '" << within << "' runs over "
           << quotedNames(inames);
  return users;
}

void pinNesting(KernelSets &sets, const LoopUsers &users) {
  LoopNesting nesting(sets);
  for (ArrayRef<InstructionOp> list : {users.matched, users.others})
    for (InstructionOp instruction : list)
      instruction.getWithinMutable().assign(
          nesting.sort(instruction.getWithin()));
}

LogicalResult repeatInLoop(KernelOp kernel,
                           ArrayRef<InstructionOp> instructions, Value iname,
                           const Twine &action) {
  LoopUsers users = *findLoopUsers(kernel, iname, "");
  for (InstructionOp instruction : instructions) {
    if (instruction.isWithin(iname))
      continue;
    if (loopsOf(instruction).contains(iname))
      return emitError(instruction.getLoc())
             << action << " is not possible: '" << instruction.getName()
             << "' reduces over or sweeps '" << nameOf(iname) << "'";
    users.others.push_back(instruction);
  }
  if (failed(checkRepeatable(kernel, users.others, iname, action)))
    return failure();
  if (asIname(iname).isSequential()) {
    KernelSets sets(kernel);
    pinNesting(sets, users);
  }
  for (InstructionOp instruction : users.others)
    instruction.addIname(iname);
  return success();
}

/// Gives `copies` the tags of `inames`, and priorities like theirs.
static void copyAnnotations(KernelOp kernel, ValueRange inames,
                            ValueRange copies) {
  IRMapping mapping;
  mapping.map(inames, copies);
  for (auto [iname, copy] : llvm::zip(inames, copies))
    asIname(copy).setTagAttr(asIname(iname).getTagAttr());
  for (PriorityOp priority : kernel.list<PriorityOp>())
    if (llvm::any_of(priority.getInames(),
                     [&](Value iname) { return mapping.contains(iname); }))
      OpBuilder(priority).clone(*priority, mapping);
}

LogicalResult editLoopsWithin(KernelOp kernel, ValueRange inames,
                              StringRef within, const Twine &action,
                              LoopEdit edit) {
  KernelSets sets(kernel);
  if (within.empty())
    return edit(sets, inames);
  FailureOr<LoopUsers> users = findLoopUsers(kernel, inames, within);
  if (failed(users))
    return failure();
  if (users->others.empty())
    return edit(sets, inames);

  // No name that a user can choose has a prime.
  auto names = llvm::map_to_vector(
      inames, [](Value iname) { return nameOf(iname).str() + "'"; });
  FailureOr<SmallVector<Value>> copies;
  auto separate = [&](FormerInames &former) {
    pinNesting(sets, *users);
    copies = duplicateLoops(sets, inames, names, users->matched);
    if (failed(copies))
      return failure();
    copyAnnotations(kernel, inames, *copies);
    for (auto [iname, copy] : llvm::zip(inames, *copies))
      former.push_back(FormerIname::renamed(iname, copy));
    return success();
  };
  return editOrRestore(kernel, [&] {
    return success(succeeded(editKeepingOrder(kernel, action, separate)) &&
                   succeeded(edit(sets, *copies)));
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

LogicalResult checkSize(KernelOp kernel, StringRef option, int64_t size) {
  if (size >= 1 && size <= INT32_MAX)
    return success();
  return emitError(kernel.getLoc())
         << "'" << option << "' must be between 1 and " << INT32_MAX
         << ", but is " << size;
}

} // namespace mlir::loopy
