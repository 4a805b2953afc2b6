// Finds the calls whose arguments overlap in a way that changes the result.

#include "CallSite.h"
#include "LoopyDialect/Analysis/LoopNesting.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::loopy {

/// Describes a load, a store or a subarray, which counts as `isWrite` says.
static Access describe(Operation *op, bool isWrite) {
  return TypeSwitch<Operation *, Access>(op).Case<LoadOp, StoreOp, SubarrayOp>(
      [&](auto access) {
        return Access{op,
                      op->getParentOfType<InstructionOp>(),
                      access.getVariableOp(),
                      access.getIndices(),
                      false,
                      isWrite};
      });
}

SmallVector<std::pair<unsigned, unsigned>>
findOverlaps(KernelSets &sets, CallOp call, ArrayRef<VariableOp> formals) {
  auto instruction = cast<InstructionOp>(call->getParentOp());
  SmallVector<std::pair<unsigned, unsigned>> pairs;
  for (auto [i, a] : llvm::enumerate(call.getArguments())) {
    auto written = a.getDefiningOp<SubarrayOp>();
    if (!written || VariableOp(formals[i]).getRole() == Role::Input)
      continue;
    for (auto [j, b] : llvm::enumerate(call.getArguments())) {
      auto other = b.getDefiningOp<SubarrayOp>();
      if (i == j || !other ||
          other.getVariableOp().getStorageName() !=
              written.getVariableOp().getStorageName())
        continue;
      isl::Set shared =
          findConflicts(sets, describe(written, true), describe(other, false))
              .set &
          sameIteration(sets, instruction.getWithin());
      if (isl::isEmpty(shared) != isl::Answer::Yes)
        pairs.emplace_back(i, j);
    }
  }
  return pairs;
}

/// The accesses that `op` makes: a subarray's depend on the function it is for.
static SmallVector<Access, 2> accessesOf(Operation *op) {
  if (!isa<SubarrayOp>(op))
    return {describe(op, isa<StoreOp>(op))};
  SmallVector<Access, 2> accesses;
  for (OpOperand &use : op->getUses()) {
    KernelOp function = cast<CallOp>(use.getOwner()).getCalleeOp();
    Role role = function.getArguments()[use.getOperandNumber()].getRole();
    accesses.push_back(describe(op, role != Role::Input));
  }
  return accesses;
}

static LogicalResult checkOverlap(KernelSets &sets, LoopNesting &nesting,
                                  Overlap overlap) {
  SmallVector<Access> writes, others;
  for (Operation *op : overlap.written.accesses)
    llvm::copy_if(accessesOf(op), std::back_inserter(writes),
                  [](const Access &access) { return access.isWrite; });
  for (Operation *op : overlap.other.accesses)
    llvm::append_range(others, accessesOf(op));

  for (const Access &write : writes)
    for (const Access &other : others) {
      if (areTriviallyDisjoint(other, write))
        continue;
      isl::Set pairs = isl::own(isl_set_params(
                           findConflicts(sets, other, write).set.release())) &
                       sameIteration(sets, overlap.instruction.getWithin());
      if (!other.isWrite)
        pairs = pairs - nesting.happensBefore(other, write);
      if (isl::isEmpty(pairs) == isl::Answer::Yes)
        continue;
      InFlightDiagnostic error = emitError(overlap.instruction.getLoc());
      error << "the arguments '" << overlap.written.formal.getName()
            << "' and '" << overlap.other.formal.getName() << "' of '"
            << overlap.function.getSymName() << "' overlap in '"
            << VariableOp(write.variable).getName() << "', and it may "
            << (other.isWrite ? "write an element through both"
                              : "read an element that it has overwritten");
      error.attachNote() << "pass a copy for one of them";
      return error;
    }
  return success();
}

LogicalResult checkOverlaps(KernelOp kernel, ArrayRef<Overlap> overlaps) {
  if (overlaps.empty())
    return success();
  KernelSets sets(kernel);
  LoopNesting nesting(sets);
  return success(llvm::all_of(overlaps, [&](const Overlap &overlap) {
    return succeeded(checkOverlap(sets, nesting, overlap));
  }));
}

} // namespace mlir::loopy
