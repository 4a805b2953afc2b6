// Takes the terms of a contraction's sums apart into operands, and finds the
// narrow type that holds those exactly.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "Parts.h"
#include "mlir/IR/Matchers.h"

namespace mlir::loopy {

using Axis = Contraction::Axis;
using Operand = Contraction::Operand;
using Sweep = Contraction::Sweep;

static bool usesIname(Value root, Value iname) {
  bool isUsed = root == iname;
  for (Operation *op : expressionOps(root))
    op->walk([&](Operation *inner) {
      isUsed |= llvm::is_contained(inner->getOperands(), iname);
    });
  return isUsed;
}

bool variesAlong(Value root, const Axis &axis) {
  return usesIname(root, axis.iname) ||
         (axis.outer && usesIname(root, axis.outer));
}

/// The operands of the additions at the top of `term`, and their signs.
static SmallVector<std::pair<Value, bool>> summandsOf(Value term) {
  SmallVector<std::pair<Value, bool>> summands, pending = {{term, false}};
  while (!pending.empty()) {
    auto [value, isNegated] = pending.pop_back_val();
    Operation *op = value.getDefiningOp();
    if (!isa_and_present<arith::AddFOp, arith::SubFOp, arith::AddIOp>(op)) {
      summands.emplace_back(value, isNegated);
      continue;
    }
    pending.emplace_back(op->getOperand(1),
                         isNegated != isa<arith::SubFOp>(op));
    pending.emplace_back(op->getOperand(0), isNegated);
  }
  return summands;
}

SmallVector<Value> factorsOf(Value product) {
  SmallVector<Value> factors;
  for (SmallVector<Value> pending = {product}; !pending.empty();) {
    Value value = pending.pop_back_val();
    if (Operation *op = value.getDefiningOp();
        isa_and_present<arith::MulFOp, arith::MulIOp>(op))
      llvm::append_range(pending, llvm::reverse(op->getOperands()));
    else
      factors.push_back(value);
  }
  return factors;
}

SmallVector<LoadOp> loadsOf(Value root) {
  SmallVector<LoadOp> loads;
  for (Operation *op : expressionOps(root))
    op->walk([&](LoadOp load) { loads.push_back(load); });
  return loads;
}

bool areEqualAfter(IRMapping renamed, Value a, Value b) {
  Block copies;
  OpBuilder builder(a.getContext());
  builder.setInsertionPointToEnd(&copies);
  return areEquivalent(cloneExpression(builder, a, renamed), b);
}

/// Whether two operands have the same value at each point of their sweep.
static bool areSame(const Operand &a, const Operand &b) {
  IRMapping renamed;
  renamed.map(a.terms, b.terms);
  return a.side == b.side && a.isNegated == b.isNegated &&
         llvm::equal(a.factors, b.factors, [&](Value own, Value other) {
           return areEqualAfter(renamed, own, other);
         });
}

unsigned addOperand(const Contraction &contraction, Sweep &sweep,
                    Operand operand) {
  SmallVector<Axis, 4> axes(ArrayRef(contraction.axes));
  for (Value iname : operand.terms)
    axes.push_back({iname});
  for (auto [position, known] : llvm::enumerate(sweep.operands))
    if (areSame(known, operand))
      return position;
  for (const Axis &axis : axes)
    operand.uses.push_back(llvm::any_of(operand.factors, [&](Value factor) {
      return variesAlong(factor, axis);
    }));
  int64_t leaning = 0;
  for (Operation *op : expressionOps(operand.factors))
    if (auto load = dyn_cast<LoadOp>(op);
        load && contraction.strides.contains(load)) {
      operand.loads.push_back(load);
      // A matrix counts for more than a vector that scales it.
      ArrayRef<AffineExpr> strides = contraction.strides.at(load);
      int64_t weight =
          strides.back() == 0 || strides[operand.side] == 0 ? 1 : 8;
      leaning += weight * (int64_t(strides.back() == 1) -
                           int64_t(strides[operand.side] == 1));
    }
  operand.runsAlongTerms = leaning >= 0;
  sweep.operands.push_back(std::move(operand));
  return sweep.operands.size() - 1;
}

static Sweep &findSweep(Contraction &contraction, ArrayRef<Axis> terms) {
  for (Sweep &sweep : contraction.sweeps)
    if (haveSameRanges(sweep.terms, terms))
      return sweep;
  return contraction.sweeps.emplace_back(
      Sweep{SmallVector<Axis, 2>(terms), {}, {}});
}

LogicalResult addSum(Contraction &contraction, const Fold &fold,
                     ArrayRef<Axis> terms, Refusal refuse) {
  ArrayRef<Axis> axes = contraction.axes;
  Sweep &sweep = findSweep(contraction, terms);
  Contraction::Sum sum = {fold.accumulator, {}};
  auto summands = summandsOf(fold.term);
  bool mayScale = summands.size() == 1 && !terms[0].varies;
  auto inames =
      llvm::map_to_vector(terms, [](const Axis &axis) { return axis.iname; });
  for (auto [summand, isNegated] : summands) {
    // A product that is widened for its sum is not rounded first.
    if (auto wide = summand.getDefiningOp<arith::ExtFOp>();
        wide && wide.getIn().getDefiningOp<arith::MulFOp>()) {
      summand = wide.getIn();
      contraction.hasExactProducts = false;
    }
    Operand left = {Contraction::Rows, {}, isNegated, inames},
            right = {Contraction::Columns, {}, false, inames};
    for (Value factor : factorsOf(summand)) {
      bool inRows = variesAlong(factor, axes[Contraction::Rows]),
           inColumns = variesAlong(factor, axes[Contraction::Columns]);
      if (mayScale && llvm::none_of(terms, [&](const Axis &axis) {
            return variesAlong(factor, axis);
          }))
        sum.scales.push_back(factor);
      else if (inRows && inColumns)
        return refuse(factor.getLoc())
               << "a factor varies along both the rows and the columns";
      else
        (inColumns ? right : left).factors.push_back(factor);
    }
    if (left.factors.empty() || right.factors.empty())
      return refuse(summand.getLoc())
             << "a term is no product of a factor for the rows and one for the "
                "columns";
    unsigned first = addOperand(contraction, sweep, left);
    sweep.products.push_back({first, addOperand(contraction, sweep, right),
                              unsigned(contraction.sums.size())});
  }
  contraction.sums.push_back(sum);
  return success();
}

/// Whether `type` holds each value that `root` can have.
static bool fitsIn(Value root, Type type) {
  auto real = dyn_cast<FloatType>(type);
  DenseSet<Value> seen;
  for (SmallVector<Value> pending = {root}; !pending.empty();) {
    Value value = pending.pop_back_val();
    Operation *op = value.getDefiningOp();
    APFloat number(0.0);
    APInt integer;
    bool isInexact = true;
    if (value.getType() == type || !seen.insert(value).second)
      continue;
    if (!op)
      return false;
    if (real && matchPattern(value, m_ConstantFloat(&number))) {
      number.convert(real.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                     &isInexact);
      if (isInexact)
        return false;
    } else if (!real && matchPattern(value, m_ConstantInt(&integer))) {
      if (!integer.isSignedIntN(type.getIntOrFloatBitWidth()))
        return false;
    } else if (isa<arith::SIToFPOp, arith::UIToFPOp>(op)) {
      Type source = op->getOperand(0).getType();
      if (source.isIndex() || source.getIntOrFloatBitWidth() > 8)
        return false;
    } else if (auto choice = dyn_cast<scf::IfOp>(op)) {
      for (scf::YieldOp yield : {choice.thenYield(), choice.elseYield()})
        pending.push_back(
            yield.getOperand(cast<OpResult>(value).getResultNumber()));
    } else if (isa<arith::ExtFOp, arith::ExtSIOp, arith::NegFOp, math::AbsFOp,
                   arith::MaxNumFOp, arith::MinNumFOp, arith::MaximumFOp,
                   arith::MinimumFOp, arith::MaxSIOp, arith::MinSIOp,
                   arith::SelectOp>(op)) {
      llvm::append_range(
          pending, op->getOperands().drop_front(isa<arith::SelectOp>(op)));
    } else {
      return false;
    }
  }
  return true;
}

/// The type in which the matrix units keep a sum of `type`, or null.
static Type totalFor(Type type) {
  if (type.isF16() || type.isBF16())
    return Float32Type::get(type.getContext());
  return type.isF32() || type.isF64() || type.isInteger(32) ? signless(type)
                                                            : Type();
}

LogicalResult chooseTypes(Contraction &contraction, bool allowsTf32,
                          Refusal refuse) {
  VariableOp first = contraction.sums[0].accumulator;
  Type total = contraction.total = totalFor(first.getDtype());
  for (auto &[accumulator, scales] : contraction.sums) {
    Type own = accumulator.getDtype();
    if (!totalFor(own))
      return refuse(accumulator.getLoc())
             << "they have no sums of " << dtypeName(own);
    if (totalFor(own) != total)
      return refuse(accumulator.getLoc())
             << "one launch has sums of " << dtypeName(first.getDtype())
             << " and of " << dtypeName(own);
    contraction.hasExactProducts &= signless(own) == total;
  }

  Builder builder(first.getContext());
  SmallVector<Type> candidates = {total};
  if (total.isInteger())
    candidates = {builder.getI8Type()};
  else if (total.isF32())
    candidates = {builder.getBF16Type(), builder.getF16Type(), total};
  if (total.isF32() && !allowsTf32)
    candidates.pop_back();
  if (contraction.softmax)
    candidates = {contraction.softmax->weight};
  SmallVector<Operand *> operands;
  for (Sweep &sweep : contraction.sweeps)
    llvm::append_range(operands, llvm::make_pointer_range(sweep.operands));
  for (Operand *operand : operands) {
    llvm::erase_if(candidates, [&](Type type) {
      Value factor = operand->factors[0];
      return type != total && factor.getType() != type &&
             (operand->factors.size() > 1 || !fitsIn(factor, type));
    });
    if (!candidates.empty())
      continue;
    InFlightDiagnostic message = refuse(operand->factors[0].getLoc());
    if (total.isInteger())
      return message << "an operand does not fit in int8";
    message << "the operands do not all fit in bfloat16, or all in float16";
    message.attachNote() << "convert them, or allow TF32 with 'tf32=true'";
    return message;
  }
  Type element = contraction.element = candidates[0];
  contraction.hasExactProducts &= element != total;
  for (Operand *operand : operands) {
    Value &factor = operand->factors[0];
    if (Operation *op = factor.getDefiningOp();
        operand->factors.size() == 1 &&
        isa_and_present<arith::ExtFOp, arith::ExtSIOp>(op) &&
        op->getOperand(0).getType() == element)
      factor = op->getOperand(0);
    operand->isPlain = operand->factors.size() == 1 && !operand->isNegated &&
                       factor.getType() == element &&
                       operand->loads.size() == 1 &&
                       operand->loads[0] == factor.getDefiningOp();
  }
  return success();
}

} // namespace mlir::loopy
