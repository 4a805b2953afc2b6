// Turns operands into values of a wanted type.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Language/ExpressionBuilder.h"

namespace mlir::loopy::knl {

Value ExpressionBuilder::constant(Attribute value, Type type) {
  auto build = [&](OpBuilder &at) -> Value {
    if (auto parts = dyn_cast<ArrayAttr>(value))
      return complex::ConstantOp::create(at, loc, type, parts);
    return arith::ConstantOp::create(at, loc, llvm::cast<TypedAttr>(value));
  };
  if (!sharedBefore)
    return build(builder);
  Value &known = constants[{value, type}];
  if (!known) {
    OpBuilder shared(sharedBefore);
    known = build(shared);
  }
  return known;
}

Value ExpressionBuilder::constant(int64_t value, Type dtype) {
  return cast(*Literal::ofInteger(builder.getContext(), value), dtype);
}

Operand ExpressionBuilder::result(SourceType type, Operation *op) {
  if (type.computingType().isUnsignedInteger())
    markUnsigned(op);
  return {type, op->getResult(0)};
}

SourceType ExpressionBuilder::widenInSubscript(SourceType type) {
  if (isInSubscript && type.isInteger() && type.isNarrow())
    type.dtype = builder.getI32Type();
  return type;
}

SourceType ExpressionBuilder::commonType(const Operand &a, const Operand &b) {
  SourceType type = widenInSubscript(promote(a.type, b.type));
  if (a.type.dtype == b.type.dtype)
    return type;
  for (const Operand *side : {&a, &b}) {
    bool isTooLarge = !side->value && side->type.isInteger() &&
                      type.isInteger() && !side->literal.fits(type.dtype);
    if (isTooLarge)
      type = promote(type, {side->type.dtype, false, Origin::Known});
  }
  // No integer type holds both `uint64` and a signed one, but a subscript is
  // far from the limits of either.
  if (isInSubscript && a.type.isInteger() && b.type.isInteger() &&
      !type.isInteger())
    type.dtype = builder.getI64Type();
  return type;
}

static Attribute constantOf(Value value) {
  if (auto complex = value.getDefiningOp<complex::ConstantOp>())
    return complex.getValue();
  auto real = value.getDefiningOp<arith::ConstantOp>();
  return real ? real.getValue() : Attribute();
}

/// Collects the conditionals of a tree of them, unless a leaf is no constant.
static bool collectChoices(Value root, SmallVectorImpl<scf::IfOp> &choices) {
  SmallVector<Value> pending = {root};
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    if (auto choice = value.getDefiningOp<scf::IfOp>()) {
      choices.push_back(choice);
      pending.push_back(choice.thenYield().getOperand(0));
      pending.push_back(choice.elseYield().getOperand(0));
    } else if (!constantOf(value)) {
      return false;
    }
  }
  return true;
}

/// Gives a choice among literals the type `to`, as if each were written there.
bool ExpressionBuilder::retypeChoice(Value value, Type from, Type to) {
  SmallVector<scf::IfOp> choices;
  if (!value.use_empty() || from.isUnsignedInteger() ||
      !collectChoices(value, choices) || choices.empty())
    return false;
  OpBuilder::InsertionGuard guard(builder);
  for (scf::IfOp choice : choices) {
    choice.getResult(0).setType(signless(to));
    result({to}, choice);
    for (scf::YieldOp yield : {choice.thenYield(), choice.elseYield()}) {
      builder.setInsertionPoint(yield);
      if (Attribute leaf = constantOf(yield.getOperand(0)))
        yield->setOperand(0, cast(Literal::fromAttribute(leaf, from), to));
    }
  }
  return true;
}

/// The type that the value of `operand` has so far.
static Type currentType(const Operand &operand) {
  Type own = operand.value.getType();
  bool travelsAsIndex = own.isIndex() && !operand.type.comesFromSize();
  return travelsAsIndex || own == signless(operand.type.dtype)
             ? operand.type.dtype
             : own;
}

/// The value in its own type, with nothing rounded or cut off.
Value ExpressionBuilder::ownValue(const Operand &operand) {
  if (operand.value && isa<FloatType>(operand.value.getType()))
    return operand.value;
  return cast(operand, operand.type.computingType());
}

Value ExpressionBuilder::cast(const Operand &operand, Type dtype) {
  if (!operand.value)
    return constant(operand.literal.to(dtype).toAttribute(), signless(dtype));
  Value value = operand.value;
  Type from = currentType(operand);
  if (value.getType() == dtype)
    return value;
  // Widening a subscript undoes a cast from `index`, but no truncation.
  if (operand.type.isExact() && from.isInteger(64) && dtype.isInteger(32)) {
    from = builder.getIndexType();
    value = create<arith::IndexCastOp>(from, value);
  }
  if (value.getType().isIndex() && !from.isIndex())
    value = create<arith::IndexCastOp>(from, value);
  if (from == dtype)
    return value;
  if (dtype.isIndex() &&
      (from.isSignlessInteger(32) || from.isSignlessInteger(64)))
    return widenToIndex(value, false);
  if (operand.type.isWeak && retypeChoice(value, from, dtype))
    return value;
  if (auto complex = dyn_cast<ComplexType>(dtype);
      complex && !isa<ComplexType>(from)) {
    Type part = complex.getElementType();
    Value real = convert(builder, loc, value, from, part);
    return create<complex::CreateOp>(dtype, real, constant(0, part));
  }
  return convert(builder, loc, value, from, dtype);
}

/// Makes the signed arithmetic under `root` compute in `index`, by moving the
/// conversion down to its leaves. With `mustTruncateAlike` it passes only ops
/// whose low bits do not depend on their operands' high ones.
Value ExpressionBuilder::widenToIndex(Value root, bool mustTruncateAlike) {
  OpBuilder::InsertionGuard guard(builder);
  SmallVector<OpOperand *> pending;
  Value widened = widenOne(root, mustTruncateAlike, pending);
  while (!pending.empty()) {
    OpOperand *use = pending.pop_back_val();
    Value narrow = use->get();
    use->drop();
    builder.setInsertionPoint(use->getOwner());
    use->set(widenOne(narrow, mustTruncateAlike, pending));
  }
  return widened;
}

Value ExpressionBuilder::widenOne(Value value, bool mustTruncateAlike,
                                  SmallVectorImpl<OpOperand *> &pending) {
  using namespace arith;
  Type index = builder.getIndexType();
  if (value.getType() == index)
    return value;
  if (Attribute literal = constantOf(value))
    return cast(Literal::fromAttribute(literal, value.getType()), index);
  Operation *op = value.getDefiningOp();
  if (!op || !value.use_empty() || bound.contains(value) ||
      dtypeOf(value).isUnsignedInteger())
    return create<IndexCastOp>(index, value);

  if (isa<IndexCastOp>(op) ||
      (isa<ExtSIOp>(op) && op->getOperand(0).getType().isInteger(32))) {
    Value narrow = op->getOperand(0);
    op->erase();
    return widenOne(narrow, mustTruncateAlike, pending);
  }
  auto use = dyn_cast<ApplyOp>(op);
  if (RuleOp version = use && !mustTruncateAlike ? indexVersion(use.getRuleOp())
                                                 : RuleOp()) {
    use.getRuleMutable().assign(version);
  } else if (auto choice = dyn_cast<scf::IfOp>(op)) {
    pending.push_back(&choice.thenYield()->getOpOperand(0));
    pending.push_back(&choice.elseYield()->getOpOperand(0));
  } else if (isa<AddIOp, SubIOp, MulIOp>(op) ||
             (!mustTruncateAlike &&
              isa<FloorDivSIOp, CeilDivSIOp, DivSIOp, RemSIOp, ModOp, MinSIOp,
                  MaxSIOp, ShLIOp, ShRSIOp, AndIOp, OrIOp, XOrIOp, math::AbsIOp,
                  math::IPowIOp>(op))) {
    for (OpOperand &operand : llvm::reverse(op->getOpOperands()))
      pending.push_back(&operand);
  } else {
    return create<IndexCastOp>(index, value);
  }
  value.setType(index);
  return value;
}

} // namespace mlir::loopy::knl
