// Questions about reductions, scans and atomic updates.

#include "LoopyDialect/Analysis/Collectives.h"
#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Dialect/Editing.h"

namespace mlir::loopy {

void forbidWaitingGroups(ModuleOp module) {
  for (KernelOp kernel : module.getOps<KernelOp>())
    kernel->removeDiscardableAttr(singlePassMark);
}

std::string findAxisObstacle(KernelSets &sets, CollectiveOpInterface op,
                             Value iname, TagAttr tag) {
  if (tag.getKind() == TagKind::LocalAuto)
    return "it has no axis yet";
  if (tag.getNumber() > 2)
    return "hardware has only the axes 0, 1 and 2";
  ValueRange own = op.getCollectedInames();
  SetVector<Value> inames(llvm::from_range, enclosingInames(op));
  inames.insert_range(own);
  for (Value other : inames)
    if (other != iname && asIname(other).getTagAttr() == tag)
      return "'" + nameOf(other).str() + "' has that axis too";
  auto fixed = llvm::filter_to_vector(inames, [&](Value other) {
    return other == iname || !llvm::is_contained(own, other);
  });
  if (tag.getKind() == TagKind::Local &&
      !constantSpan(sets, sets.instances(fixed), iname))
    return "its length has no constant bound";
  return "";
}

SmallVector<std::pair<Value, bool>> conditionsAround(Operation *op) {
  SmallVector<std::pair<Value, bool>> tests;
  for (; !isa<InstructionOp, RuleOp>(op); op = op->getParentOp()) {
    auto instruction = dyn_cast<InstructionOp>(op->getParentOp());
    if (auto choice = dyn_cast<scf::IfOp>(op->getParentOp()))
      tests.emplace_back(choice.getCondition(),
                         op->getParentRegion() == &choice.getThenRegion());
    else if (instruction && instruction.getCondition() &&
             op->getBlock() == instruction.getBody())
      tests.emplace_back(instruction.getCondition(), true);
  }
  std::reverse(tests.begin(), tests.end());
  return tests;
}

bool keepsOldValue(const Access &access) {
  return access.isAtomic &&
         !llvm::hasSingleElement(
             InstructionOp(access.instruction).getBody()->getOps<StoreOp>());
}

} // namespace mlir::loopy
