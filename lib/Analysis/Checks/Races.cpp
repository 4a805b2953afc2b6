// Checks for conflicts between work-items that no barrier can order.

#include "LoopyDialect/Analysis/Checks.h"
#include "LoopyDialect/Analysis/Validator.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Names.h"
#include "Parallel.h"

namespace mlir::loopy {

bool areExempt(const Access &a, const Access &b) {
  return (a.isAtomic && b.isAtomic) ||
         declaresNosync(a.instruction, b.instruction, spaceOf(a)) ||
         declaresNosync(b.instruction, a.instruction, spaceOf(a));
}

LogicalResult KernelChecker::judgeUndecided(const Access &a, const Access &b,
                                            ValueRange parallel,
                                            const Twine &what) {
  auto hasUnknownElement = [&](const Access &access) {
    auto hidesConflict = [&](Value iname) {
      return asIname(iname)->hasAttr(dependentMark) &&
             isSubscriptedBy(access, iname);
    };
    // What a pass has made opaque may hide a race that was plain before.
    auto isOpaqueAsWritten = [&](Value index) {
      Access axis = access;
      axis.indices = ValueRange(index);
      return !sets.affine(index) &&
             llvm::none_of(access.getInames(), [&](Value iname) {
               return (asIname(iname)->hasAttr(dependentMark) ||
                       asIname(iname)->hasAttr(independentMark)) &&
                      isSubscriptedBy(axis, iname);
             });
    };
    if (access.instruction->hasAttr(dependentMark))
      return false;
    return isIndirect(sets, access) ||
           (llvm::any_of(access.indices, isOpaqueAsWritten) &&
            llvm::none_of(parallel, hidesConflict));
  };
  // A fill and the scatter after it, for one, are meant to keep their order.
  bool areOrdered = sets.getOrder().precedes(a.instruction, b.instruction) ||
                    sets.getOrder().precedes(b.instruction, a.instruction);
  if (a.isWrite && b.isWrite && !execution.isUpdate(a) &&
      !execution.isUpdate(b) &&
      hasUnknownElement(a) + hasUnknownElement(b) > areOrdered) {
    warnUndecided(b, what,
                  "if they do, either store may win; if they cannot, 'nosync=' "
                  "on the instruction says so");
    return success();
  }
  VariableOp variable = b.variable;
  InFlightDiagnostic error = emitError(b.op->getLoc());
  error << "cannot decide for '" << variable.getName() << "' whether "
        << what.str();
  error.attachNote(a.op->getLoc())
      << (areOrdered ? "if they can, put a global barrier between the two"
                     : "if they can, make the update 'atomic'")
      << " or leave the loop sequential; if they cannot, 'nosync=' on the "
         "instruction says so";
  blamePasses(error, parallel);
  return error;
}

LogicalResult KernelChecker::checkRace(const Access &a, const Access &b,
                                       ValueRange parallel,
                                       const isl::Set &concurrent) {
  if (areExempt(a, b))
    return success();
  Estimate conflicts = execution.overlaps(a, b);
  isl::Set racing = conflicts.set & concurrent;
  isl::Answer isSafe = isl::isEmpty(racing);
  if (isSafe == isl::Answer::No && a.isWrite && b.isWrite) {
    racing = racing - (racing & execution.equalValues(a, b));
    isSafe = isl::isEmpty(racing);
  }
  if (isSafe == isl::Answer::Yes)
    return success();
  if (isSafe == isl::Answer::GaveUp || !conflicts.isExact)
    return judgeUndecided(a, b, parallel,
                          "parallel iterations touch the same element");

  VariableOp variable = b.variable;
  bool areApart = a.instruction != b.instruction;
  Witness witness(sets, racing);
  // Instructions that leave out the group axes still run in each group.
  SmallVector<Value> culprits = differingInames(witness, parallel);
  std::string inames = parallel.empty() ? "work groups" : quotedNames(culprits);
  std::string first = describeAccess(witness, a, 0, areApart);
  std::string second = describeAccess(witness, b, 1, areApart);
  if (a.isWrite && b.isWrite) {
    first = StringRef(first).drop_back(strlen(" writes")).str();
    second = StringRef(second).drop_back(strlen("writes")).str() + "both write";
  }
  InFlightDiagnostic error = emitError(b.op->getLoc());
  error << "race on '" << variable.getName() << "' across the parallel "
        << inames << ": " << first << " and " << second << " "
        << witness.element(variable) << witness.arguments();
  error.attachNote(a.op->getLoc())
      << (areApart ? "order the two with a global barrier ('... gbarrier' or "
                     "--add-barrier), or leave " +
                         inames + " sequential"
                   : "leave " + inames +
                         " sequential, write to another array, "
                         "or use a reduction or an atomic update");
  culprits.push_back(variable);
  blamePasses(error, culprits);
  return error;
}

LogicalResult KernelChecker::checkReductionInputs(InstructionOp instruction) {
  auto parallel = llvm::filter_to_vector(instruction.getWithin(), [](Value v) {
    return !asIname(v).isSequential();
  });
  if (parallel.empty())
    return success();
  // The pairs in which the write would come first, were the inames sequential.
  auto findEarlier = [&](const Access &write) {
    SmallVector<Value> same, shared;
    for (Value value : instruction.getWithin()) {
      InameOp iname = asIname(value);
      bool isApart = iname.isSequential() || isPrivateTo(iname, write);
      (isApart ? same : shared).push_back(value);
    }
    return sameIteration(sets, same) &
           earlierIteration(sets, execution.getNesting().sort(shared));
  };
  for (const Access &write : accesses.of(instruction))
    for (const Access &read : accesses.of(instruction))
      if (write.isWrite && read.op->getParentOfType<ReduceOp>() &&
          VariableOp(read.variable).getStorageName() ==
              VariableOp(write.variable).getStorageName() &&
          !areTriviallyDisjoint(write, read) &&
          failed(checkRace(write, read, parallel, findEarlier(write))))
        return failure();
  return success();
}

/// Whether the work-items of a group, which differ in `parallel`, all store one
/// value. Barriers part the instruction from the other writers of what it
/// reads.
static bool storesSharedValue(const Access &write, ValueRange parallel) {
  auto store = dyn_cast<StoreOp>(write.op);
  if (!store || llvm::is_contained(parallel, store.getValue()))
    return false;
  SetVector<Value> written = writtenVariables(write.instruction);
  auto differs = [&](Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    VariableOp variable = load ? load.getVariableOp() : VariableOp();
    return WalkResult(
        failure(isa<CollectiveOpInterface>(op) ||
                (isa<MathOp>(op) && cast<MathOp>(op).getExternal()) ||
                llvm::any_of(
                    op->getOperands(),
                    [&](Value v) { return llvm::is_contained(parallel, v); }) ||
                (variable && !variable.isScalarArgument() &&
                 (variable.getEffectiveSpace() == AddressSpace::Private ||
                  variable.getBaseStorage() || written.contains(variable)))));
  };
  return llvm::none_of(expressionOps(store.getValue()), [&](Operation *op) {
    return op->walk(differs).wasInterrupted();
  });
}

LogicalResult KernelChecker::checkRaces(LaunchOp launch, const Grid &grid) {
  SmallVector<InstructionOp> instructions = instructionsUnder(launch);
  DenseSet<std::pair<const Access *, const Access *>> checked;
  auto isNewPair = [&](const Access &a, const Access &b) {
    // Stores that are alike may still differ in whether their values agree.
    return !haveSameConstants(a, b) ||
           (a.isWrite && b.isWrite && execution.mayBeUniform(a)) ||
           checked.insert({accesses.pattern(&a), accesses.pattern(&b)}).second;
  };

  // Within a group, a barrier can order all but one instruction's instances in
  // one iteration of its loops.
  for (InstructionOp instruction : instructions) {
    SmallVector<Value> lanes = inamesWhere(instruction, &InameOp::isLane);
    SmallVector<Value> items = inamesWhere(instruction, &InameOp::isLocal);
    for (const Access &write : accesses.of(instruction)) {
      bool isPrivate = spaceOf(write) == AddressSpace::Private;
      SmallVector<Value> parallel = isPrivate ? SmallVector<Value>() : items;
      llvm::append_range(parallel, lanes);
      if (!write.isWrite || parallel.empty())
        continue;
      SmallVector<Value> others = instruction.getWithin();
      llvm::erase_if(others,
                     [&](Value v) { return llvm::is_contained(parallel, v); });
      for (const Access &other : accesses.of(instruction))
        if (VariableOp(other.variable).getStorageName() ==
                VariableOp(write.variable).getStorageName() &&
            !(&write == &other && storesSharedValue(write, parallel)) &&
            !areTriviallyDisjoint(write, other) && isNewPair(write, other) &&
            failed(checkRace(write, other, parallel,
                             sameIteration(sets, others) -
                                 sameIteration(sets, parallel))))
          return failure();
    }
  }

  if (grid.getAxes().empty() || grid.getAxes().front().isLocal())
    return success();
  checked.clear();
  for (auto &[storage, list] : accesses.groupByStorage(instructions)) {
    if (spaceOf(*list.front()) != AddressSpace::Global)
      continue;
    AccessIndex seen;
    for (const Access *access : list) {
      size_t before = seen.all().size();
      const Access *proxy = access->isWrite && execution.mayBeUniform(*access)
                                ? access
                                : accesses.representative(access);
      seen.insert(proxy);
      auto races = [&](const Access &other) {
        const Access &first = proxy == &other ? *access : other;
        if (!isNewPair(first, *access))
          return false;
        SmallVector<Value> parallel =
            inamesWhere(first.instruction, &InameOp::isGroup);
        llvm::append_range(parallel,
                           inamesWhere(access->instruction, &InameOp::isGroup));
        return failed(
            checkRace(first, *access, parallel,
                      grid.otherPlace(TagKind::Group, first.instruction,
                                      access->instruction)));
      };
      if (seen.all().size() > before && seen.anyConflicting(*access, races))
        return failure();
    }
  }
  return success();
}

} // namespace mlir::loopy
