// The arithmetic of each kind of reduction.

#include "LoopyDialect/Dialect/Reductions.h"
#include "LoopyDialect/Dialect/Dtypes.h"

namespace mlir::loopy {

using Kind = ReductionKind;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

static bool isArgument(Kind kind) {
  return kind == Kind::ArgMin || kind == Kind::ArgMax;
}

static bool isSegmented(Kind kind) {
  return kind == Kind::SegmentedSum || kind == Kind::SegmentedProduct;
}

bool hasTwoResults(Kind kind) { return isArgument(kind) || isSegmented(kind); }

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
  bool isLeast = kind == Kind::Min || kind == Kind::ArgMin;
  bool isOne = kind == Kind::Product || kind == Kind::SegmentedProduct ||
               kind == Kind::All;
  SmallVector<Value> values = {
      isLeast || kind == Kind::Max || kind == Kind::ArgMax
          ? buildExtreme(builder, loc, types[0], isUnsigned, isLeast)
          : buildConstant(builder, loc, types[0], isOne)};
  for (Type type : types.drop_front())
    values.push_back(
        values.size() == 1
            ? buildConstant(builder, loc, type, isArgument(kind) ? -1 : 0)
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
  bool isSum = kind == Kind::Sum || kind == Kind::SegmentedSum;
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

SmallVector<Value> buildCombination(OpBuilder &builder, Location loc, Kind kind,
                                    bool isUnsigned, ValueRange earlier,
                                    ValueRange later) {
  if (isArgument(kind)) {
    Value wins = buildLaterWins(builder, loc, kind, isUnsigned, earlier, later);
    SmallVector<Value> chosen;
    for (auto [a, b] : llvm::zip(earlier, later))
      chosen.push_back(arith::SelectOp::create(builder, loc, wins, b, a));
    return chosen;
  }
  Value value =
      combineValues(builder, loc, kind, isUnsigned, earlier[0], later[0]);
  if (!isSegmented(kind))
    return {value};
  Value restarts =
      convert(builder, loc, later[1], later[1].getType(), builder.getI1Type());
  return {arith::SelectOp::create(builder, loc, restarts, later[0], value),
          arith::OrIOp::create(builder, loc, earlier[1], later[1])};
}

} // namespace mlir::loopy
