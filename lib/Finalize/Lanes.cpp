// Gives each lane of an `ilp` or `vec` iname its own private temporaries.

#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "Stages.h"

namespace mlir::loopy {

static LogicalResult addLaneAxis(KernelSets &sets, VariableOp variable,
                                 Value lane) {
  auto [least, greatest] = sets.constantBounds(lane);
  if (!least || !greatest)
    return emitError(lane.getLoc())
           << "'" << nameOf(lane) << "' is tagged "
           << asIname(lane).getTagAttr().str()
           << " and needs constant bounds, to give each lane its own '"
           << variable.getName() << "'";
  if (llvm::any_of(variable->getUsers(), llvm::IsaPred<DomainOp>))
    return emitError(lane.getLoc())
           << "'" << nameOf(lane) << "' cannot be tagged "
           << asIname(lane).getTagAttr().str() << ": each lane has its own '"
           << variable.getName() << "', which bounds a loop";
  Layout layout = variable.getLayout();
  layout.insertSlowestAxis(
      0, getAffineConstantExpr(*greatest - *least + 1, lane.getContext()));
  variable.setLayout(layout);
  variable.removeAxisNamesAttr();
  for (Operation *user : llvm::to_vector(variable->getUsers())) {
    OpBuilder builder(user);
    Value index = lane;
    if (*least)
      index = arith::SubIOp::create(
          builder, user->getLoc(), lane,
          arith::ConstantIndexOp::create(builder, user->getLoc(), *least));
    if (auto part = dyn_cast<SubarrayOp>(user))
      part.getIndicesMutable().assign(llvm::to_vector(
          llvm::concat<Value>(ValueRange(index), part.getIndices())));
    else
      user->insertOperands(isa<StoreOp>(user) ? 2 : 1, index);
  }
  return success();
}

LogicalResult privatizeLanes(KernelOp kernel) {
  if (llvm::none_of(kernel.getOps<InameOp>(),
                    [](InameOp op) { return op.isLane(); }))
    return success();
  // A domain that nothing runs over must not keep its bound a scalar.
  KernelSets sets(kernel);
  SmallVector<Value> ragged;
  for (InameOp iname : kernel.getOps<InameOp>())
    if (!sets.dataParameters(iname.getResult()).empty())
      ragged.push_back(iname);
  if (failed(eraseUnusedInames(sets, ragged)))
    return failure();
  Execution execution(kernel);
  SmallVector<std::pair<VariableOp, Value>> wanted;
  for (auto &[storage, list] : execution.getStorages()) {
    VariableOp variable = list.front()->variable;
    if (variable.getEffectiveSpace() == AddressSpace::Private)
      for (Value lane :
           execution.copiesOf(variable, AddressSpace::Private).inames)
        if (asIname(lane).isLane())
          wanted.emplace_back(variable, lane);
  }

  // The last axis added is the slowest, and a vector's lanes should be
  // adjacent.
  std::reverse(wanted.begin(), wanted.end());
  std::stable_partition(wanted.begin(), wanted.end(), [](auto &entry) {
    return asIname(entry.second).hasTag(TagKind::Vector);
  });
  for (auto [variable, lane] : wanted)
    if (failed(addLaneAxis(execution.getSets(), variable, lane)))
      return failure();
  for (Value lane : execution.getUnrolledLanes())
    asIname(lane).setTagAttr(tagWithoutLanes(asIname(lane)));
  return success();
}

} // namespace mlir::loopy
