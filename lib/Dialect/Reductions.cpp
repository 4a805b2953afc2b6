// The arithmetic of each kind of reduction.

#include "LoopyDialect/Dialect/Reductions.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"

namespace mlir::loopy {

using Kind = ReductionKind;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

static constexpr std::pair<Kind, Kind> segmentedKinds[] = {
    {Kind::Sum, Kind::SegmentedSum},
    {Kind::Product, Kind::SegmentedProduct},
    {Kind::Min, Kind::SegmentedMin},
    {Kind::Max, Kind::SegmentedMax},
    {Kind::Any, Kind::SegmentedAny},
    {Kind::All, Kind::SegmentedAll},
    {Kind::And, Kind::SegmentedAnd},
    {Kind::Or, Kind::SegmentedOr},
    {Kind::Xor, Kind::SegmentedXor},
    {Kind::Custom, Kind::SegmentedCustom},
    {Kind::Commutative, Kind::SegmentedCustom}};

Kind withoutSegments(Kind kind) {
  for (auto [plain, segmented] : segmentedKinds)
    if (segmented == kind)
      return plain;
  return kind;
}

std::optional<Kind> withSegments(Kind kind) {
  for (auto [plain, segmented] : segmentedKinds)
    if (plain == kind)
      return segmented;
  return std::nullopt;
}

bool isArgumentReduction(Kind kind) {
  return kind == Kind::ArgMin || kind == Kind::ArgMax;
}

bool isSegmented(Kind kind) { return withoutSegments(kind) != kind; }

bool isUserDefined(Kind kind) {
  return withoutSegments(kind) == Kind::Custom || kind == Kind::Commutative;
}

bool hasTwoResults(Kind kind) {
  return isArgumentReduction(kind) || isSegmented(kind);
}

bool mayStall(Type dtype) {
  auto complex = dyn_cast<ComplexType>(dtype);
  return (complex ? complex.getElementType() : dtype).isF32();
}

static Value buildExtreme(OpBuilder &builder, Location loc, Type type,
                          bool isUnsigned, bool largest) {
  if (auto real = dyn_cast<FloatType>(type))
    return arith::ConstantOp::create(
        builder, loc,
        builder.getFloatAttr(
            type, APFloat::getInf(real.getFloatSemantics(), !largest)));
  if (isUnsigned || type.isInteger(1))
    return buildConstant(builder, loc, type, largest ? -1 : 0);
  // An `index` counts as an `int32`, and a store to that leaves its extreme.
  int64_t max = type.isIndex() ? 0x7FFF'FFFF'7FFF'FFFF
                               : llvm::maxIntN(type.getIntOrFloatBitWidth());
  return buildConstant(builder, loc, type, largest ? max : -max - 1);
}

SmallVector<Value> buildNeutral(OpBuilder &builder, Location loc, Kind kind,
                                bool isUnsigned, TypeRange types) {
  kind = withoutSegments(kind);
  bool isLeast = kind == Kind::Min || kind == Kind::ArgMin;
  int64_t number =
      kind == Kind::And ? -1 : kind == Kind::Product || kind == Kind::All;
  SmallVector<Value> values = {
      isLeast || kind == Kind::Max || kind == Kind::ArgMax
          ? buildExtreme(builder, loc, types[0], isUnsigned, isLeast)
          : buildConstant(builder, loc, types[0], number)};
  for (Type type : types.drop_front())
    values.push_back(values.size() == 1
                         ? buildConstant(builder, loc, type,
                                         isArgumentReduction(kind) ? -1 : 0)
                         : buildExtreme(builder, loc, type, false, true));
  return values;
}

template <typename Signed, typename Unsigned, typename Real, typename Complex>
static Value buildByType(OpBuilder &builder, Location loc, bool isUnsigned,
                         Value a, Value b) {
  if (isa<ComplexType>(a.getType()))
    return Complex::create(builder, loc, a, b);
  if (isa<FloatType>(a.getType()))
    return Real::create(builder, loc, a, b);
  if (!isUnsigned)
    return Signed::create(builder, loc, a, b);
  auto op = Unsigned::create(builder, loc, a, b);
  markUnsigned(op);
  return op;
}

static Value combineValues(OpBuilder &builder, Location loc, Kind kind,
                           bool isUnsigned, Value a, Value b) {
  using namespace arith;
  bool isSum = kind == Kind::Sum;
  if (kind == Kind::And || kind == Kind::Or || kind == Kind::Xor) {
    Operation *op = kind == Kind::And ? AndIOp::create(builder, loc, a, b)
                    : kind == Kind::Or
                        ? OrIOp::create(builder, loc, a, b).getOperation()
                        : XOrIOp::create(builder, loc, a, b);
    if (isUnsigned)
      markUnsigned(op);
    return op->getResult(0);
  }
  if (a.getType().isInteger(1)) {
    if (isSum || kind == Kind::Any || kind == Kind::Max)
      return OrIOp::create(builder, loc, a, b);
    return AndIOp::create(builder, loc, a, b);
  }
  auto build =
      isSum               ? buildByType<AddIOp, AddIOp, AddFOp, complex::AddOp>
      : kind == Kind::Min ? buildByType<MinSIOp, MinUIOp, MinNumFOp, MinNumFOp>
      : kind == Kind::Max ? buildByType<MaxSIOp, MaxUIOp, MaxNumFOp, MaxNumFOp>
                          : buildByType<MulIOp, MulIOp, MulFOp, complex::MulOp>;
  return build(builder, loc, isUnsigned, a, b);
}

/// Whether `later` replaces `earlier` in an `argmin` or an `argmax`.
static Value buildLaterWins(OpBuilder &builder, Location loc, Kind kind,
                            bool isUnsigned, ValueRange earlier,
                            ValueRange later) {
  auto less = [&](Value a, Value b, bool asUnsigned) -> Value {
    if (isa<FloatType>(a.getType()))
      return arith::CmpFOp::create(builder, loc, CmpFPredicate::OLT, a, b);
    return arith::CmpIOp::create(
        builder, loc, asUnsigned ? CmpIPredicate::ult : CmpIPredicate::slt, a,
        b);
  };
  auto equal = [&](Value a, Value b) -> Value {
    if (isa<FloatType>(a.getType()))
      return arith::CmpFOp::create(builder, loc, CmpFPredicate::OEQ, a, b);
    return arith::CmpIOp::create(builder, loc, CmpIPredicate::eq, a, b);
  };
  auto lessOrTie = [&](Value a, Value b, bool asUnsigned, Value tie) -> Value {
    Value wins = less(a, b, asUnsigned);
    Value ties = arith::AndIOp::create(builder, loc, equal(a, b), tie);
    return arith::OrIOp::create(builder, loc, wins, ties);
  };

  // Without keys, a first value that equals the neutral one must still win.
  size_t last = earlier.size() - 1;
  Value tie = last == 1
                  ? equal(earlier[1],
                          buildConstant(builder, loc, earlier[1].getType(), -1))
                  : less(later[last], earlier[last], false);
  for (size_t key = last - 1; key >= 2; --key)
    tie = lessOrTie(later[key], earlier[key], false, tie);
  isUnsigned |= earlier[0].getType().isInteger(1);
  Value wins = kind == Kind::ArgMin
                   ? lessOrTie(later[0], earlier[0], isUnsigned, tie)
                   : lessOrTie(earlier[0], later[0], isUnsigned, tie);
  if (!isa<FloatType>(earlier[0].getType()))
    return wins;

  // A NaN ranks below all numbers, but above the result of reducing nothing.
  SmallVector<Value> neutral =
      buildNeutral(builder, loc, kind, isUnsigned, earlier.getTypes());
  auto rankOf = [&](ValueRange side) -> Value {
    auto rank = [&](int64_t number) {
      return buildConstant(builder, loc, builder.getI32Type(), number);
    };
    Value hasNeutralValue = equal(side[0], neutral[0]);
    Value isNothing = arith::AndIOp::create(builder, loc, hasNeutralValue,
                                            equal(side[last], neutral[last]));
    Value isNumber = equal(side[0], side[0]);
    Value ofNothing = rank(0), ofNaN = rank(1);
    Value own = arith::SelectOp::create(builder, loc, isNumber, rank(2), ofNaN);
    return arith::SelectOp::create(builder, loc, isNothing, ofNothing, own);
  };
  Value earlierRank = rankOf(earlier), laterRank = rankOf(later);
  Value byRank = last == 1 ? less(earlierRank, laterRank, false)
                           : lessOrTie(earlierRank, laterRank, false, tie);
  Value hasNaN = arith::CmpFOp::create(builder, loc, CmpFPredicate::UNO,
                                       earlier[0], later[0]);
  return arith::SelectOp::create(builder, loc, hasNaN, byRank, wins);
}

/// `combined`, or the `later` values if their flag starts a segment, and then
/// the flags together.
static SmallVector<Value> restart(OpBuilder &builder, Location loc,
                                  ValueRange combined, ValueRange earlier,
                                  ValueRange later) {
  Value flag = later.back();
  Value restarts =
      convert(builder, loc, flag, flag.getType(), builder.getI1Type());
  SmallVector<Value> values;
  for (auto [value, term] : llvm::zip(combined, later))
    values.push_back(
        arith::SelectOp::create(builder, loc, restarts, term, value));
  values.push_back(arith::OrIOp::create(builder, loc, earlier.back(), flag));
  return values;
}

SmallVector<Value> buildCombination(OpBuilder &builder, Location loc, Kind kind,
                                    bool isUnsigned, ValueRange earlier,
                                    ValueRange later) {
  if (isArgumentReduction(kind)) {
    Value wins = buildLaterWins(builder, loc, kind, isUnsigned, earlier, later);
    SmallVector<Value> chosen;
    for (auto [a, b] : llvm::zip(earlier, later))
      chosen.push_back(arith::SelectOp::create(builder, loc, wins, b, a));
    return chosen;
  }
  Value value = combineValues(builder, loc, withoutSegments(kind), isUnsigned,
                              earlier[0], later[0]);
  return isSegmented(kind) ? restart(builder, loc, value, earlier, later)
                           : SmallVector<Value>{value};
}

bool CollectiveOpInterface::commutes() {
  if (isArgumentReduction(getKind()))
    return (*this)->hasAttr(tiesByIndex) || getTerms().size() > 2;
  return !isSegmented(getKind()) && getKind() != Kind::Custom;
}

/// Copies what `region` computes from `arguments`.
static SmallVector<Value> evaluate(OpBuilder &builder, Region &region,
                                   ValueRange arguments) {
  IRMapping mapping;
  mapping.map(region.getArguments(), arguments);
  return llvm::map_to_vector(region.front().back().getOperands(), [&](Value v) {
    return cloneExpression(builder, v, mapping);
  });
}

SmallVector<Value> CollectiveOpInterface::buildNeutral(OpBuilder &builder,
                                                       Location loc,
                                                       TypeRange types) {
  if (!isUserDefined(getKind()))
    return loopy::buildNeutral(builder, loc, getKind(), getIsUnsigned(), types);
  SmallVector<Value> values = evaluate(builder, getDefinition()[1], {});
  if (isSegmented(getKind()))
    values.push_back(buildConstant(builder, loc, types.back(), 0));
  return values;
}

static Value buildEquality(OpBuilder &builder, Location loc, Value a, Value b) {
  if (isa<ComplexType>(a.getType()))
    return complex::EqualOp::create(builder, loc, a, b);
  if (isa<FloatType>(a.getType()))
    return builder.createOrFold<arith::CmpFOp>(loc, CmpFPredicate::OEQ, a, b);
  return builder.createOrFold<arith::CmpIOp>(loc, CmpIPredicate::eq, a, b);
}

SmallVector<Value> CollectiveOpInterface::buildCombination(OpBuilder &builder,
                                                           Location loc,
                                                           ValueRange earlier,
                                                           ValueRange later) {
  if (!isUserDefined(getKind()))
    return loopy::buildCombination(builder, loc, getKind(), getIsUnsigned(),
                                   earlier, later);
  bool hasFlag = isSegmented(getKind());
  SmallVector<Value> operands = earlier.drop_back(hasFlag);
  llvm::append_range(operands, later.drop_back(hasFlag));
  SmallVector<Value> values = evaluate(builder, getDefinition()[0], operands);

  // Idle work-items are neutral, and a formula need not cope with that:
  // Welford's would divide zero by zero.
  SmallVector<Value> neutral = evaluate(builder, getDefinition()[1], {});
  for (auto [side, other] : {std::pair(earlier, later), {later, earlier}}) {
    Value isNeutral = buildConstant(builder, loc, builder.getI1Type(), 1);
    for (auto [wanted, value] : llvm::zip(neutral, side))
      isNeutral = builder.createOrFold<arith::AndIOp>(
          loc, buildEquality(builder, loc, value, wanted), isNeutral);
    for (auto [value, kept] : llvm::zip(values, other))
      value =
          builder.createOrFold<arith::SelectOp>(loc, isNeutral, kept, value);
  }
  return hasFlag ? restart(builder, loc, values, earlier, later) : values;
}

void defineCombiner(CollectiveOpInterface op, TypeRange types,
                    BuildCombination combine, BuildNeutral neutral) {
  Location loc = op.getLoc();
  OpBuilder builder(op.getContext());
  Block *block = builder.createBlock(&op.getDefinition()[0]);
  for (Type type : llvm::concat<Type>(types, types))
    block->addArgument(type, loc);
  ValueRange operands = block->getArguments();
  YieldOp::create(builder, loc,
                  combine(builder, operands.take_front(types.size()),
                          operands.drop_front(types.size())));
  builder.createBlock(&op.getDefinition()[1]);
  YieldOp::create(builder, loc, neutral(builder));
}

void CollectiveOpInterface::copyDefinitionTo(CollectiveOpInterface other) {
  if (!isUserDefined(getKind()))
    return;
  MutableArrayRef<Region> own = getDefinition();
  defineCombiner(
      other, own[1].front().back().getOperandTypes(),
      [&](OpBuilder &builder, ValueRange, ValueRange) {
        return evaluate(builder, own[0],
                        builder.getInsertionBlock()->getArguments());
      },
      [&](OpBuilder &builder) { return evaluate(builder, own[1], {}); });
}

bool isInDefinition(Operation *op) {
  for (; op->getParentOp(); op = op->getParentOp())
    if (auto owner = dyn_cast<CollectiveOpInterface>(op->getParentOp());
        owner &&
        llvm::is_contained(llvm::make_pointer_range(owner.getDefinition()),
                           op->getParentRegion()))
      return true;
  return false;
}

bool spansGroup(Operation *op) {
  auto collective = dyn_cast<CollectiveOpInterface>(op);
  return collective && collective.spansGroup();
}

CollectiveOpInterface findGroupOperation(InstructionOp instruction) {
  for (Operation &op : *instruction.getBody())
    if (spansGroup(&op))
      return cast<CollectiveOpInterface>(op);
  return {};
}

} // namespace mlir::loopy
