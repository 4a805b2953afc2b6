// Decides which reductions share a loop, and copies inames for the others.

#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "Realization.h"

namespace mlir::loopy {

/// Whether the subscripts of `store` mention `iname`.
static bool isSubscriptedBy(StoreOp store, Value iname) {
  return llvm::is_contained(store.getIndices(), iname) ||
         llvm::any_of(expressionOps(store.getIndices()), [&](Operation *op) {
           return llvm::is_contained(op->getOperands(), iname);
         });
}

/// Whether `reduce` reads something that each iteration of `iname` overwrites.
static bool readsIterationValue(ReduceOp reduce, Value iname) {
  DenseSet<Value> read;
  reduce.walk([&](LoadOp load) { read.insert(load.getVariable()); });
  for (Operation *user : iname.getUsers())
    if (auto instruction = dyn_cast<InstructionOp>(user))
      for (StoreOp store : instruction.getBody()->getOps<StoreOp>())
        if (read.contains(store.getVariable()) &&
            !isSubscriptedBy(store, iname))
          return true;
  return false;
}

/// Gives the copies in `copies` the priorities of their originals.
static void copyPriorities(Additions &additions, IRMapping &copies,
                           ValueRange originals) {
  SetVector<Operation *> priorities;
  for (Value iname : originals) {
    auto own =
        llvm::filter_to_vector(iname.getUsers(), llvm::IsaPred<PriorityOp>);
    llvm::sort(own, [](auto *a, auto *b) { return a->isBeforeInBlock(b); });
    priorities.insert_range(own);
  }
  for (Operation *priority : priorities)
    additions.declare().clone(*priority, copies);
}

/// Replaces `chosen` in `root` by copies, and with them the inames there whose
/// range may depend on theirs.
static LogicalResult copyInames(Additions &additions, ReduceOp root,
                                ArrayRef<Value> chosen,
                                function_ref<bool(Value)> isShared) {
  KernelSets &sets = additions.sets;
  auto isRelated = [&](Value iname) {
    SmallVector<DomainOp> domains = sets.domainsOf(iname);
    return !isShared(iname) && llvm::any_of(chosen, [&](Value other) {
      return llvm::is_contained(domains, sets.domainOf(other));
    });
  };
  IRMapping copies;
  SmallVector<Value> originals, replacements;
  WalkResult result = root.walk<WalkOrder::PreOrder>([&](ReduceOp reduce) {
    SmallVector<Value> outer = enclosingInames(reduce), all = outer, fresh;
    llvm::append_range(all, reduce.getInames());
    for (Value iname : reduce.getInames()) {
      bool isChosen = llvm::is_contained(chosen, iname);
      if (!isChosen && !isRelated(iname)) {
        outer.push_back(iname);
      } else if (!copies.contains(iname)) {
        InameOp original = asIname(iname);
        InameOp copy = additions.addIname(original.getLoc(), original.getName(),
                                          tagWithoutLanes(original));
        copy.setSlabsAttr(original.getSlabsAttr());
        copies.map(iname, copy.getResult());
        originals.push_back(iname);
        replacements.push_back(copy);
        fresh.push_back(copy);
      }
    }
    for (Value &iname : outer)
      iname = copies.lookupOrDefault(iname);
    if (fresh.empty())
      return WalkResult::advance();
    return WalkResult(additions.addDomain(
        reduce.getLoc(), fresh, outer,
        substitute(sets, sets.instances(all), originals, replacements)));
  });
  if (result.wasInterrupted())
    return failure();
  root.walk([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands())
      if (Value copy = copies.lookupOrNull(operand.get()))
        operand.set(copy);
  });
  copyPriorities(additions, copies, originals);
  return success();
}

LogicalResult assignReductionLoops(Additions &additions,
                                   ArrayRef<ReduceOp> reductions) {
  DenseSet<Value> occupied, claimed;
  for (auto instruction : additions.sets.getKernel().getOps<InstructionOp>())
    occupied.insert_range(instruction.getWithin());
  for (ReduceOp reduce : reductions)
    if (reduce.getSimul())
      claimed.insert_range(reduce.getInames());
  auto isShared = [&](Value iname) {
    return occupied.contains(iname) && asIname(iname).isSequential();
  };

  for (ReduceOp reduce : reductions) {
    SmallVector<Value> chosen;
    for (Value value : reduce.getInames()) {
      InameOp iname = asIname(value);
      if (iname.isHardware())
        continue;
      // Instructions enter a lane iname anew, so they can keep their lanes.
      if (occupied.contains(value)
              ? iname.isLane() && !readsIterationValue(reduce, value)
              : !reduce.getSimul() && !claimed.insert(value).second)
        chosen.push_back(value);
      else
        iname.setTagAttr(tagWithoutLanes(iname));
    }
    if (!chosen.empty() &&
        failed(copyInames(additions, reduce, chosen, isShared)))
      return failure();
  }
  return success();
}

} // namespace mlir::loopy
