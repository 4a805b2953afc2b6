// Edits of expressions and instructions that many transformations share.

#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Checkpoint.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "mlir/IR/Iterators.h"

namespace mlir::loopy {

/// The values that `op` and its regions take from outside `op`.
static SmallVector<Value> inputsOf(Operation *op) {
  SmallVector<Value> inputs(op->getOperands());
  for (Region &region : op->getRegions())
    region.walk([&](Operation *inner) {
      for (Value value : inner->getOperands())
        if (!op->isAncestor(value.getParentBlock()->getParentOp()))
          inputs.push_back(value);
    });
  return inputs;
}

SmallVector<Operation *> expressionOps(ValueRange roots,
                                       const IRMapping *known) {
  SmallVector<Operation *> ops;
  DenseSet<Operation *> seen;
  // An entry's flag says that its inputs have been listed.
  SmallVector<std::pair<Operation *, bool>> stack;
  auto push = [&](ArrayRef<Value> values) {
    for (Value value : llvm::reverse(values))
      if (Operation *op = value.getDefiningOp();
          op && !isa_and_present<KernelOp>(op->getParentOp()) &&
          !(known && known->contains(value)))
        stack.emplace_back(op, false);
  };
  push(llvm::to_vector(roots));
  while (!stack.empty()) {
    auto [op, ready] = stack.pop_back_val();
    if (ready) {
      ops.push_back(op);
    } else if (seen.insert(op).second) {
      stack.emplace_back(op, true);
      push(inputsOf(op));
    }
  }
  return ops;
}

Value cloneExpression(OpBuilder &builder, Value root, IRMapping &mapping) {
  for (Operation *op : expressionOps(root, &mapping))
    builder.clone(*op, mapping);
  return mapping.lookupOrDefault(root);
}

Value cloneExpression(OpBuilder &builder, Value root) {
  IRMapping mapping;
  return cloneExpression(builder, root, mapping);
}

bool areEquivalent(Value a, Value b) {
  SmallVector<std::pair<Value, Value>> pending = {{a, b}};
  DenseSet<std::pair<Value, Value>> seen;
  auto compareLater = [&](Operation *x, Operation *y) {
    for (auto [p, q] : llvm::zip(x->getOperands(), y->getOperands()))
      pending.emplace_back(p, q);
  };
  while (!pending.empty()) {
    auto [x, y] = pending.pop_back_val();
    if (x == y || !seen.insert({x, y}).second)
      continue;
    Operation *p = x.getDefiningOp(), *q = y.getDefiningOp();
    if (!p || !q || isa<InameOp, VariableOp, RuleOp>(p) ||
        p->getName() != q->getName() || x.getType() != y.getType() ||
        cast<OpResult>(x).getResultNumber() !=
            cast<OpResult>(y).getResultNumber() ||
        p->getNumOperands() != q->getNumOperands() ||
        !p->getName().compareOpProperties(p->getPropertiesStorage(),
                                          q->getPropertiesStorage()))
      return false;
    compareLater(p, q);
    for (auto [r, s] : llvm::zip(p->getRegions(), q->getRegions()))
      compareLater(&r.front().back(), &s.front().back());
  }
  return true;
}

void eraseUnusedExpressions(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumResults() && op->use_empty() &&
        !isa<VariableOp, InameOp, InstructionOp, RuleOp>(op))
      op->erase();
  });
}

bool isValueUse(OpOperand &use) {
  Operation *user = use.getOwner();
  if (auto part = dyn_cast<SubarrayOp>(user))
    return use.getOperandNumber() <= part.getIndices().size();
  if (auto scan = dyn_cast<ScanOp>(user))
    return use.getOperandNumber() >= scan.getInames().size();
  return !isa<DomainOp, PriorityOp, InstructionOp, ReduceOp, LoopOp>(user);
}

void replaceValueUses(Value iname,
                      function_ref<Value(OpBuilder &, Location)> build,
                      function_ref<bool(Operation *)> filter) {
  for (OpOperand *use :
       llvm::to_vector(llvm::make_pointer_range(iname.getUses()))) {
    Operation *user = use->getOwner();
    if (!isValueUse(*use) || (filter && !filter(user)))
      continue;
    OpBuilder builder(user);
    use->set(build(builder, user->getLoc()));
  }
}

static std::optional<MutableOperandRange> loopOperands(Operation *op) {
  if (auto instruction = dyn_cast<InstructionOp>(op))
    return instruction.getWithinMutable();
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return reduce.getInamesMutable();
  if (auto scan = dyn_cast<ScanOp>(op))
    return scan.getInamesMutable();
  if (auto priority = dyn_cast<PriorityOp>(op))
    return priority.getInamesMutable();
  if (auto part = dyn_cast<SubarrayOp>(op))
    return part.getSweptMutable();
  return std::nullopt;
}

void replaceLoopUses(Value iname, ValueRange replacements,
                     function_ref<bool(Operation *)> filter) {
  for (Operation *user : llvm::to_vector(iname.getUsers())) {
    std::optional<MutableOperandRange> loops = loopOperands(user);
    if (!loops || (filter && !filter(user)))
      continue;
    SetVector<Value> edited;
    for (Value loop : loops->getAsOperandRange()) {
      if (loop == iname)
        edited.insert_range(replacements);
      else
        edited.insert(loop);
    }
    loops->assign(edited.getArrayRef());
  }
}

SmallVector<Value> enclosingInames(Operation *op) {
  SmallVector<Value> inames;
  while ((op = op->getParentOp()) && !isa<KernelOp>(op)) {
    ValueRange loops;
    if (auto reduce = dyn_cast<ReduceOp>(op))
      loops = reduce.getInames();
    else if (auto instruction = dyn_cast<InstructionOp>(op))
      loops = instruction.getWithin();
    inames.insert(inames.begin(), loops.begin(), loops.end());
  }
  return inames;
}

SmallVector<InstructionOp> dependentsOf(InstructionOp instruction) {
  SmallVector<InstructionOp> dependents;
  for (OpOperand &use : instruction->getUses()) {
    auto user = dyn_cast<InstructionOp>(use.getOwner());
    if (user && use.getOperandNumber() <
                    user.getWithin().size() + user.getAfter().size())
      dependents.push_back(user);
  }
  llvm::sort(dependents, [](InstructionOp a, InstructionOp b) {
    return a->isBeforeInBlock(b);
  });
  dependents.erase(llvm::unique(dependents), dependents.end());
  return dependents;
}

void eraseInstruction(InstructionOp instruction) {
  for (InstructionOp dependent : dependentsOf(instruction))
    for (Value earlier : instruction.getAfter())
      dependent.addDependency(asInstruction(earlier));
  while (!instruction->use_empty()) {
    OpOperand &use = *instruction->use_begin();
    auto user = cast<InstructionOp>(use.getOwner());
    unsigned position = use.getOperandNumber() - user.getWithin().size();
    for (MutableOperandRange list :
         {user.getAfterMutable(), user.getNosyncLocalMutable(),
          user.getNosyncGlobalMutable()}) {
      if (position < list.size()) {
        list.erase(position);
        break;
      }
      position -= list.size();
    }
  }
  eraseDeclaration(instruction);
}

void addPredicate(InstructionOp instruction,
                  function_ref<Value(OpBuilder &)> build) {
  Location loc = instruction.getLoc();
  Region former;
  former.takeBody(instruction.getPredicate());
  OpBuilder builder(instruction.getContext());
  builder.createBlock(&instruction.getPredicate());
  Value condition = build(builder);
  if (!former.empty()) {
    auto both =
        scf::IfOp::create(builder, loc, condition.getType(), condition,
                          /*addThenBlock=*/false, /*addElseBlock=*/true);
    both.getThenRegion().takeBody(former);
    Operation *yield = &both.thenBlock()->back();
    OpBuilder inner(yield);
    scf::YieldOp::create(inner, loc, yield->getOperands());
    yield->erase();
    inner.setInsertionPointToStart(both.elseBlock());
    scf::YieldOp::create(inner, loc,
                         buildConstant(inner, loc, condition.getType(), 0));
    condition = both.getResult(0);
  }
  YieldOp::create(builder, loc, condition);
}

void dropSchedule(KernelOp kernel) {
  if (ScheduleOp schedule = kernel.getSchedule())
    schedule.erase();
}

Value buildAffineExpr(OpBuilder &builder, Location loc, AffineExpr expression,
                      function_ref<Value(unsigned)> symbol) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return arith::ConstantIndexOp::create(builder, loc, constant.getValue());
  if (auto name = dyn_cast<AffineSymbolExpr>(expression))
    return symbol(name.getPosition());
  auto binary = cast<AffineBinaryOpExpr>(expression);
  Value lhs = buildAffineExpr(builder, loc, binary.getLHS(), symbol);
  Value rhs = buildAffineExpr(builder, loc, binary.getRHS(), symbol);
  switch (expression.getKind()) {
  case AffineExprKind::Add:
    return arith::AddIOp::create(builder, loc, lhs, rhs);
  case AffineExprKind::Mul:
    return arith::MulIOp::create(builder, loc, lhs, rhs);
  case AffineExprKind::Mod:
    return ModOp::create(builder, loc, lhs, rhs);
  case AffineExprKind::CeilDiv: {
    Value one = arith::ConstantIndexOp::create(builder, loc, 1);
    lhs = arith::AddIOp::create(
        builder, loc, lhs, builder.createOrFold<arith::SubIOp>(loc, rhs, one));
    [[fallthrough]];
  }
  default:
    return arith::FloorDivSIOp::create(builder, loc, lhs, rhs);
  }
}

Value buildIndexValue(OpBuilder &builder, Location loc, Value inameOrVariable) {
  VariableOp variable = asVariable(inameOrVariable);
  if (!variable)
    return inameOrVariable;
  return convert(builder, loc, LoadOp::create(builder, loc, variable),
                 variable.getDtype(), builder.getIndexType());
}

} // namespace mlir::loopy
