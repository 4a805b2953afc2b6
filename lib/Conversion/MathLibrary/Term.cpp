// Builds the `arith`, `math` and `scf` ops behind the operators of terms.

#include "Term.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::loopy::mathlib {

using FloatOrder = arith::CmpFPredicate;
using IntegerOrder = arith::CmpIPredicate;

int Term::getPrecision() const {
  return int(cast<FloatType>(getType()).getFPMantissaWidth());
}

int Term::getMaxExponent() const {
  return APFloat::semanticsMaxExponent(
      cast<FloatType>(getType()).getFloatSemantics());
}

Term Term::adopt(const Term &other) const {
  if (!other.isBare())
    return other;
  if (isa<FloatType>(getType()))
    return build<arith::ConstantOp>(
        TypedAttr(builder->getFloatAttr(getType(), double(other.number))));
  APInt bits = APInt(64, int64_t(other.number)).trunc(getWidth());
  return build<arith::ConstantOp>(
      TypedAttr(builder->getIntegerAttr(getType(), bits)));
}

Term Term::convert(Type type) const {
  return {*builder, convertScalarToDtype(*builder, builder->getLoc(), value,
                                         type, /*isUnsignedCast=*/false)};
}

Term Term::toInteger(int width) const {
  return convert(builder->getIntegerType(width));
}

Term Term::resizeUnsigned(int width) const {
  return {*builder, convertScalarToDtype(*builder, builder->getLoc(), value,
                                         builder->getIntegerType(width),
                                         /*isUnsignedCast=*/true)};
}

Term Term::bitcast(Type type) const {
  return type == getType() ? *this : build<arith::BitcastOp>(type, value);
}

Term Term::getBits() const {
  return bitcast(builder->getIntegerType(getWidth()));
}

/// Gives a bare number the type of the other term.
static void unify(Term &a, Term &b) {
  if (a.isBare())
    a = b.adopt(a);
  b = a.adopt(b);
}

template <typename IntegerOp, typename FloatOp = IntegerOp>
static Term combine(Term a, Term b) {
  unify(a, b);
  return isa<FloatType>(a.getType())
             ? a.build<FloatOp>(a.getValue(), b.getValue())
             : a.build<IntegerOp>(a.getValue(), b.getValue());
}

static Term compare(Term a, Term b, IntegerOrder integers, FloatOrder floats) {
  unify(a, b);
  return isa<FloatType>(a.getType())
             ? a.build<arith::CmpFOp>(floats, a.getValue(), b.getValue())
             : a.build<arith::CmpIOp>(integers, a.getValue(), b.getValue());
}

Term operator+(Term a, Term b) {
  return combine<arith::AddIOp, arith::AddFOp>(a, b);
}
Term operator-(Term a, Term b) {
  return combine<arith::SubIOp, arith::SubFOp>(a, b);
}
Term operator*(Term a, Term b) {
  return combine<arith::MulIOp, arith::MulFOp>(a, b);
}
Term operator/(Term a, Term b) {
  return combine<arith::DivSIOp, arith::DivFOp>(a, b);
}
Term operator&(Term a, Term b) { return combine<arith::AndIOp>(a, b); }
Term operator|(Term a, Term b) { return combine<arith::OrIOp>(a, b); }
Term operator^(Term a, Term b) { return combine<arith::XOrIOp>(a, b); }
Term operator<<(Term a, Term b) { return combine<arith::ShLIOp>(a, b); }
Term operator>>(Term a, Term b) { return combine<arith::ShRSIOp>(a, b); }
Term operator==(Term a, Term b) {
  return compare(a, b, IntegerOrder::eq, FloatOrder::OEQ);
}
Term operator!=(Term a, Term b) {
  return compare(a, b, IntegerOrder::ne, FloatOrder::UNE);
}
Term operator<(Term a, Term b) {
  return compare(a, b, IntegerOrder::slt, FloatOrder::OLT);
}
Term operator<=(Term a, Term b) {
  return compare(a, b, IntegerOrder::sle, FloatOrder::OLE);
}
Term operator>(Term a, Term b) { return b < a; }
Term operator>=(Term a, Term b) { return b <= a; }
Term operator-(Term a) {
  return isa<FloatType>(a.getType()) ? a.build<arith::NegFOp>(a.getValue())
                                     : 0 - a;
}
Term operator!(Term a) { return a ^ 1; }

Term shiftRightUnsigned(Term a, Term b) {
  return combine<arith::ShRUIOp>(a, b);
}
Term remainderUnsigned(Term a, Term b) { return combine<arith::RemUIOp>(a, b); }

Term select(Term condition, Term ifTrue, Term ifFalse) {
  unify(ifTrue, ifFalse);
  return condition.build<arith::SelectOp>(
      condition.getValue(), ifTrue.getValue(), ifFalse.getValue());
}
Term atMost(Term x, Term high) { return select(x > high, high, x); }
Term clamp(Term x, Term low, Term high) {
  return atMost(select(x < low, low, x), high);
}

Term abs(Term x) { return x.build<math::AbsFOp>(x.getValue()); }
Term floor(Term x) { return x.build<math::FloorOp>(x.getValue()); }
Term rint(Term x) {
  if (x.getWidth() < 64)
    return x.build<math::RoundEvenOp>(x.getValue());
  // lavapipe's instruction leaves a float64 above 2^24 as it is.
  Term shift = select(x < 0, x.adopt(-0x1p52), 0x1p52);
  return select(abs(x) < 0x1p52, x + shift - shift, x);
}
Term sqrt(Term x) { return x.build<math::SqrtOp>(x.getValue()); }

static SmallVector<Value> getValues(const Terms &terms) {
  return llvm::map_to_vector(terms, [](Term term) { return term.getValue(); });
}

static Terms getTerms(ImplicitLocOpBuilder &b, ValueRange values) {
  return llvm::map_to_vector<3>(values,
                                [&](Value value) { return Term(b, value); });
}

Terms computeIf(Term condition, function_ref<Terms()> compute,
                const Terms &otherwise) {
  ImplicitLocOpBuilder &b = condition.getBuilder();
  SmallVector<Value> defaults = getValues(otherwise);
  auto branch = scf::IfOp::create(b, ValueRange(defaults).getTypes(),
                                  condition.getValue(), true, true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(b, getValues(compute()));
  b.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(b, defaults);
  return getTerms(b, branch.getResults());
}

Terms repeat(const Terms &state, function_ref<Term(const Terms &)> condition,
             function_ref<Terms(const Terms &)> step) {
  ImplicitLocOpBuilder &b = state.front().getBuilder();
  SmallVector<Value> initial = getValues(state);
  auto loop = scf::WhileOp::create(b, ValueRange(initial).getTypes(), initial,
                                   nullptr, nullptr);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(loop.getBeforeBody());
  Term holds = condition(getTerms(b, loop.getBeforeArguments()));
  scf::ConditionOp::create(b, holds.getValue(), loop.getBeforeArguments());
  b.setInsertionPointToEnd(loop.getAfterBody());
  scf::YieldOp::create(b,
                       getValues(step(getTerms(b, loop.getAfterArguments()))));
  return getTerms(b, loop.getResults());
}

} // namespace mlir::loopy::mathlib
