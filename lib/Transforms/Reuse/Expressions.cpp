// Small questions about expressions that the reuse transformations share.

#include "Expressions.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "mlir/IR/Matchers.h"

namespace mlir::loopy {

void walkExpression(Value root, function_ref<void(Operation *)> visit) {
  for (Operation *op : expressionOps(root))
    op->walk(visit);
}

SetVector<Value> freeInames(Value root) {
  SetVector<Value> used, reduced;
  SetVector<Operation *> rules;
  auto visit = [&](Operation *op) {
    if (auto use = dyn_cast<ApplyOp>(op))
      rules.insert(use.getRuleOp());
    for (Value operand : op->getOperands())
      if (asIname(operand))
        (isa<ReduceOp>(op) ? reduced : used).insert(operand);
  };
  if (asIname(root))
    used.insert(root);
  walkExpression(root, visit);
  for (size_t i = 0; i < rules.size(); ++i)
    rules[i]->walk(visit);
  used.set_subtract(reduced);
  return used;
}

bool usesRuleParameter(Value root) {
  bool uses = isa<BlockArgument>(root);
  walkExpression(root, [&](Operation *op) {
    uses |= llvm::any_of(op->getOperands(), llvm::IsaPred<BlockArgument>);
  });
  return uses;
}

SetVector<Value> reducedInames(Operation *root) {
  SetVector<Value> reduced;
  walkThroughRules(root, [&](Operation *op) {
    if (auto reduce = dyn_cast<ReduceOp>(op))
      reduced.insert_range(reduce.getInames());
  });
  return reduced;
}

SetVector<Value> rangeInames(KernelSets &sets, const SetVector<Value> &reduced,
                             ValueRange around) {
  if (reduced.empty())
    return {};
  SetVector<Value> all = reduced, bounding;
  all.insert_range(around);
  isl::Set range = isl::gist(sets.instances(all.getArrayRef()),
                             sets.instances(around) & sets.assumptions());
  for (Value iname : around)
    if (!range || isl::uses(range, sets.id(iname)))
      bounding.insert(iname);
  return bounding;
}

Access accessOf(Operation *op) {
  auto instruction = op->getParentOfType<InstructionOp>();
  if (auto load = dyn_cast<LoadOp>(op))
    return {op, instruction, load.getVariableOp(), load.getIndices(),
            load.getLinear()};
  auto store = cast<StoreOp>(op);
  return {op,
          instruction,
          store.getVariableOp(),
          store.getIndices(),
          store.getLinear(),
          true,
          store.getAtomic() == Atomicity::Update};
}

SmallVector<InstructionOp> writersOf(Value variable) {
  SmallVector<InstructionOp> writers;
  for (Operation *user : variable.getUsers()) {
    auto instruction = dyn_cast_if_present<InstructionOp>(user->getParentOp());
    if (instruction && (isa<StoreOp>(user) ||
                        (isa<SubarrayOp>(user) &&
                         writtenVariables(instruction).contains(variable))))
      writers.push_back(instruction);
  }
  llvm::sort(writers, [](InstructionOp a, InstructionOp b) {
    return a->isBeforeInBlock(b);
  });
  writers.erase(llvm::unique(writers), writers.end());
  return writers;
}

Value withoutIndexCasts(Value value) {
  auto isWide = [](Type type) {
    return type.isIndex() || type.isInteger(32) || type.isInteger(64);
  };
  while (auto cast = value.getDefiningOp<arith::IndexCastOp>()) {
    if (!isWide(cast.getType()) || !isWide(cast.getIn().getType()))
      break;
    value = cast.getIn();
  }
  return value;
}

/// Whether two ops compute the same from the same operands.
static bool areSameOperation(OpResult x, OpResult y) {
  Operation *p = x.getOwner(), *q = y.getOwner();
  if (p->getName() != q->getName() || isa<InameOp, VariableOp>(p) ||
      x.getResultNumber() != y.getResultNumber() ||
      p->getNumOperands() != q->getNumOperands())
    return false;
  if (x.getType() != y.getType() && !x.getType().isIndex() &&
      !y.getType().isIndex())
    return false;
  if (APInt m, n;
      matchPattern(p, m_ConstantInt(&m)) && matchPattern(q, m_ConstantInt(&n)))
    return m.getSExtValue() == n.getSExtValue();
  return isa<RuleOp, LoadOp>(p)
             ? p->getAttr("linear") == q->getAttr("linear")
             : p->getName().compareOpProperties(p->getPropertiesStorage(),
                                                q->getPropertiesStorage());
}

bool areAlike(Value a, Value b) {
  SmallVector<std::pair<Value, Value>> pending = {{a, b}};
  DenseSet<std::pair<Value, Value>> seen;
  auto compareLater = [&](Operation *p, Operation *q) {
    for (auto [x, y] : llvm::zip(p->getOperands(), q->getOperands()))
      pending.emplace_back(x, y);
  };
  while (!pending.empty()) {
    auto [x, y] = pending.pop_back_val();
    x = withoutIndexCasts(x);
    y = withoutIndexCasts(y);
    if (x == y || !seen.insert({x, y}).second)
      continue;
    auto first = dyn_cast<BlockArgument>(x);
    auto second = dyn_cast<BlockArgument>(y);
    if (first && second && first.getArgNumber() == second.getArgNumber())
      continue;
    if (first || second ||
        !areSameOperation(cast<OpResult>(x), cast<OpResult>(y)))
      return false;
    Operation *p = x.getDefiningOp(), *q = y.getDefiningOp();
    compareLater(p, q);
    for (auto [r, s] : llvm::zip(p->getRegions(), q->getRegions()))
      compareLater(&r.front().back(), &s.front().back());
  }
  return true;
}

SmallVector<Term> termsOf(Value root) {
  SmallVector<Term> terms, pending = {{root}};
  while (!pending.empty()) {
    auto [value, isNegated] = pending.pop_back_val();
    Operation *op = value.getDefiningOp();
    bool negates = isa_and_present<arith::SubIOp, arith::SubFOp, complex::SubOp,
                                   arith::NegFOp, complex::NegOp>(op);
    if (!negates &&
        !isa_and_present<arith::AddIOp, arith::AddFOp, complex::AddOp>(op)) {
      terms.push_back({value, isNegated});
      continue;
    }
    pending.push_back({op->getOperands().back(), isNegated != negates});
    if (op->getNumOperands() == 2)
      pending.push_back({op->getOperand(0), isNegated});
  }
  return terms;
}

template <typename IntegerOp, typename FloatOp, typename ComplexOp>
static Value buildArithmetic(OpBuilder &builder, Location loc, Value a,
                             Value b) {
  if (isa<ComplexType>(a.getType()))
    return ComplexOp::create(builder, loc, a, b);
  if (isa<FloatType>(a.getType()))
    return FloatOp::create(builder, loc, a, b);
  Value result = IntegerOp::create(builder, loc, a, b);
  if (dtypeOf(a).isUnsignedInteger() || dtypeOf(b).isUnsignedInteger())
    markUnsigned(result.getDefiningOp());
  return result;
}

Value buildSum(OpBuilder &builder, Location loc, Type type,
               ArrayRef<Term> terms) {
  Value sum;
  for (auto [value, isNegated] : terms) {
    if (!sum && !isNegated)
      sum = value;
    else if (!sum && isa<FloatType>(type))
      sum = arith::NegFOp::create(builder, loc, value);
    else if (isNegated)
      sum = buildArithmetic<arith::SubIOp, arith::SubFOp, complex::SubOp>(
          builder, loc, sum ? sum : buildConstant(builder, loc, type, 0),
          value);
    else
      sum = buildArithmetic<arith::AddIOp, arith::AddFOp, complex::AddOp>(
          builder, loc, sum, value);
  }
  return sum ? sum : buildConstant(builder, loc, type, 0);
}

Value buildProduct(OpBuilder &builder, Location loc, Type type,
                   ArrayRef<Value> factors) {
  if (factors.empty())
    return buildConstant(builder, loc, type, 1);
  Value product = factors.front();
  for (Value factor : factors.drop_front())
    product = buildArithmetic<arith::MulIOp, arith::MulFOp, complex::MulOp>(
        builder, loc, product, factor);
  return product;
}

bool readsTarget(Value load, StoreOp store) {
  auto op = load.getDefiningOp<LoadOp>();
  return op && op.getVariable() == store.getVariable() &&
         op.getLinear() == store.getLinear() &&
         llvm::equal(op.getIndices(), store.getIndices(), areAlike);
}

std::optional<SmallVector<Term>> incrementOf(StoreOp store) {
  SmallVector<Term> terms = termsOf(store.getValue());
  auto *own = llvm::find_if(terms, [&](const Term &term) {
    return !term.isNegated && readsTarget(term.value, store);
  });
  if (own == terms.end())
    return std::nullopt;
  terms.erase(own);
  bool readsAgain = false;
  for (const Term &term : terms)
    walkExpression(term.value, [&](Operation *op) {
      readsAgain |= llvm::is_contained(op->getOperands(), store.getVariable());
    });
  return readsAgain ? std::nullopt : std::optional(terms);
}

} // namespace mlir::loopy
