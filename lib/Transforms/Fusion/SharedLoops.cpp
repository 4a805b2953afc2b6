// Merges the inames of fused kernels.

#include "Fusion.h"
#include "LoopyDialect/Transforms/Inames.h"

namespace mlir::loopy {

LogicalResult Fusion::mergeIname(InameOp kept, InameOp other) {
  if ((kept.getTag() && other.getTag() && kept.getTag() != other.getTag()) ||
      (kept.getSlabs() && other.getSlabs() &&
       kept.getSlabs() != other.getSlabs()))
    return refuse(kept, other) << "they differ in the tag or the slabs of '"
                               << kept.getName() << "'";
  if (!kept.getTag())
    kept.setTagAttr(other.getTagAttr());
  if (!kept.getSlabs())
    kept.setSlabsAttr(other.getSlabsAttr());
  forgetIndependence(kept);
  forgetIndependence(other);
  if (Attribute mark = other->getDiscardableAttr(dependentMark))
    kept->setDiscardableAttr(dependentMark, mark);
  return success();
}

/// Erases the priorities and assumptions that an earlier op states already.
static void eraseRepeats(KernelOp kernel) {
  SmallVector<Operation *> kept;
  for (Operation &op : llvm::make_early_inc_range(*kernel.getBody())) {
    if (!isa<PriorityOp, AssumeOp>(op))
      continue;
    if (llvm::any_of(kept, [&](Operation *other) {
          return other->getAttrDictionary() == op.getAttrDictionary() &&
                 llvm::equal(other->getOperands(), op.getOperands());
        }))
      op.erase();
    else
      kept.push_back(&op);
  }
}

/// A shared iname keeps its first domain. The later domain keeps its other
/// inames, and gets the shared ones as outer inames.
LogicalResult Fusion::mergeInames() {
  KernelSets sets(fused);
  llvm::StringMap<InameOp> kept;
  IRMapping merged;
  for (InameOp iname : fused.getOps<InameOp>())
    if (auto [entry, isNew] = kept.try_emplace(iname.getName(), iname);
        !isNew) {
      if (failed(mergeIname(entry->second, iname)))
        return failure();
      merged.map(iname.getResult(), entry->second.getResult());
    }
  for (DomainOp domain : fused.list<DomainOp>()) {
    auto own = llvm::filter_to_vector(domain.getInames(), [&](Value iname) {
      return !merged.contains(iname);
    });
    if (own.size() == domain.getInames().size())
      continue;
    if (own.empty())
      domain.erase();
    else if (!sets.replaceDomain(domain, own, sets.domain(domain)))
      return emitError(fused.getLoc())
             << "the domain of " << quotedNames(own) << " is too complex";
  }
  for (InameOp iname : fused.list<InameOp>())
    if (Value replacement = merged.lookupOrNull(iname.getResult())) {
      iname.replaceAllUsesWith(replacement);
      iname.erase();
    }
  eraseRepeats(fused);

  sets.refresh();
  if (isl::isEmpty(sets.assumptions()) == isl::Answer::Yes)
    return emitError(fused.getLoc())
           << "cannot fuse kernels whose assumptions contradict each other";
  return success();
}

} // namespace mlir::loopy
