// Gives each lane of an `ilp` or `vec` iname its own private temporaries.

#include "LoopyDialect/Analysis/Coverage.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "Stages.h"

namespace mlir::loopy {

static bool subscriptUses(const Access &access, Value iname) {
  auto uses = [&](Operation *op) {
    return llvm::is_contained(op->getOperands(), iname);
  };
  return llvm::is_contained(access.indices, iname) ||
         llvm::any_of(expressionOps(access.indices), uses);
}

/// The lane inames along which some write to the storage hits one element.
static SetVector<Value> sharedLanes(ArrayRef<const Access *> accesses) {
  SetVector<Value> lanes;
  for (const Access *access : accesses)
    if (access->isWrite)
      for (Value iname : access->getInames())
        if (asIname(iname).isLane() && !subscriptUses(*access, iname))
          lanes.insert(iname);
  return lanes;
}

/// Whether each value in the storage stays within one iteration of `lane`.
static bool staysInLane(KernelSets &sets, LoopNesting &nesting,
                        ArrayRef<const Access *> accesses, Value lane) {
  for (const Access *access : accesses)
    if (!InstructionOp(access->instruction).isWithin(lane) ||
        access->isLinear || isa<InstructionOp>(access->op) ||
        VariableOp(access->variable).getBaseStorage())
      return false;
  Coverage coverage(sets, nesting, accesses);
  auto sameLane = [&](const Access &, const Access &) {
    return sameIteration(sets, lane);
  };
  return llvm::all_of(accesses, [&](const Access *read) {
    return read->isWrite || !footprint(sets, *read).isExact ||
           isl::isEmpty(coverage.uncovered(*read, sameLane)) ==
               isl::Answer::Yes;
  });
}

static LogicalResult addLaneAxis(KernelSets &sets, VariableOp variable,
                                 Value lane) {
  auto [least, greatest] = sets.constantBounds(lane);
  if (!least || !greatest)
    return emitError(lane.getLoc())
           << "'" << nameOf(lane) << "' is tagged "
           << asIname(lane).getTagAttr().str()
           << " and needs constant bounds, to give each lane its own '"
           << variable.getName() << "'";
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
    user->insertOperands(isa<StoreOp>(user) ? 2 : 1, index);
  }
  return success();
}

LogicalResult privatizeLanes(KernelOp kernel) {
  if (llvm::none_of(kernel.getOps<InameOp>(),
                    [](InameOp op) { return op.isLane(); }))
    return success();
  KernelSets sets(kernel);
  LoopNesting nesting(sets);
  KernelAccesses accesses(sets);
  SmallVector<std::pair<VariableOp, Value>> wanted;
  SetVector<Value> sequential;
  for (auto &[storage, list] :
       accesses.groupByStorage(kernel.list<InstructionOp>())) {
    VariableOp variable = list.front()->variable;
    if (variable.getEffectiveSpace() != AddressSpace::Private)
      continue;
    for (Value lane : sharedLanes(list)) {
      if (staysInLane(sets, nesting, list, lane))
        wanted.emplace_back(variable, lane);
      else
        sequential.insert(lane);
    }
  }
  for (Value lane : sequential) {
    InameOp iname = asIname(lane);
    iname.setTagAttr(iname.hasTag(TagKind::IlpSeq)
                         ? TagAttr()
                         : TagAttr::get(lane.getContext(), TagKind::Unroll, 0));
  }
  // The last axis added is the slowest, and a vector's lanes should be
  // adjacent.
  std::reverse(wanted.begin(), wanted.end());
  std::stable_partition(wanted.begin(), wanted.end(), [](auto &entry) {
    return asIname(entry.second).hasTag(TagKind::Vector);
  });
  for (auto [variable, lane] : wanted)
    if (!sequential.contains(lane) && failed(addLaneAxis(sets, variable, lane)))
      return failure();
  return success();
}

} // namespace mlir::loopy
