// Finds the reductions in the body of a structured op.

#include "Folds.h"
#include "LoopyDialect/Dialect/Reductions.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

namespace mlir::loopy {

using namespace arith;
using Kind = ReductionKind;

static std::optional<Kind> kindOf(Operation *combiner) {
  if (combiner->getResult(0).getType().isInteger(1))
    return TypeSwitch<Operation *, std::optional<Kind>>(combiner)
        .Case([](OrIOp) { return Kind::Any; })
        .Case([](AndIOp) { return Kind::All; })
        .Default(std::nullopt);
  return TypeSwitch<Operation *, std::optional<Kind>>(combiner)
      .Case<AddIOp, AddFOp, complex::AddOp>([](auto) { return Kind::Sum; })
      .Case<MulIOp, MulFOp, complex::MulOp>([](auto) { return Kind::Product; })
      .Case<MinSIOp, MinUIOp>([](auto) { return Kind::Min; })
      .Case<MaxSIOp, MaxUIOp>([](auto) { return Kind::Max; })
      .Case([](AndIOp) { return Kind::And; })
      .Case([](OrIOp) { return Kind::Or; })
      .Case([](XOrIOp) { return Kind::Xor; })
      // Each treats NaN in a way of its own.
      .Case<MaximumFOp, MinimumFOp, MaxNumFOp, MinNumFOp>(
          [](auto) { return Kind::Commutative; })
      .Default(std::nullopt);
}

std::optional<OutputFold> OutputFold::match(linalg::LinalgOp op,
                                            unsigned output) {
  Value old = op.getMatchingBlockArgument(op.getDpsInitOperand(output));
  Operation *combiner =
      op.getBlock()->getTerminator()->getOperand(output).getDefiningOp();
  if (!old.hasOneUse() || *old.user_begin() != combiner ||
      !combiner->hasOneUse())
    return std::nullopt;
  std::optional<Kind> kind = kindOf(combiner);
  if (!kind)
    return std::nullopt;
  return OutputFold{combiner,
                    combiner->getOperand(combiner->getOperand(0) == old), *kind,
                    isa<MinUIOp, MaxUIOp>(combiner)};
}

Value OutputFold::build(
    ImplicitLocOpBuilder &b, Value old, ValueRange inames,
    function_ref<Value(ImplicitLocOpBuilder &)> buildTerm) const {
  auto combine = [&](OpBuilder &at, Value x, Value y) -> Value {
    Operation *copy = at.clone(*combiner);
    copy->setOperands({x, y});
    return copy->getResult(0);
  };
  Type type = term.getType();
  auto reduce = ReduceOp::create(b, type, kind, inames);
  reduce.setIsUnsigned(isUnsigned);
  auto inner = ImplicitLocOpBuilder::atBlockEnd(b.getLoc(), reduce.getBody());
  YieldOp::create(inner, buildTerm(inner));
  if (kind == Kind::Commutative)
    defineCombiner(
        reduce, type,
        [&](OpBuilder &at, ValueRange x, ValueRange y) {
          return SmallVector<Value>{combine(at, x[0], y[0])};
        },
        [&](OpBuilder &at) {
          const llvm::fltSemantics &format =
              cast<FloatType>(type).getFloatSemantics();
          APFloat none =
              isa<MaxNumFOp, MinNumFOp>(combiner)
                  ? APFloat::getQNaN(format)
                  : APFloat::getInf(format, isa<MaximumFOp>(combiner));
          return SmallVector<Value>{
              ConstantOp::create(at, b.getLoc(), FloatAttr::get(type, none))};
        });
  bool isNeutral = kind == Kind::Sum && (matchPattern(old, m_Zero()) ||
                                         matchPattern(old, m_PosZeroFloat()));
  return isNeutral ? reduce.getResult(0) : combine(b, old, reduce.getResult(0));
}

/// Whether `value` is the index of the reduction's loop, in a type that holds
/// it.
static bool isPlace(linalg::LinalgOp op, Value value) {
  if (auto narrow = value.getDefiningOp<IndexCastOp>();
      narrow && value.getType().getIntOrFloatBitWidth() >= 32)
    value = narrow.getIn();
  auto index = value.getDefiningOp<linalg::IndexOp>();
  return index && op.getIteratorTypesArray()[index.getDim()] ==
                      utils::IteratorType::reduction;
}

bool Selection::findParts() {
  ValueRange old = op.getRegionOutputArgs();
  Operation *yield = op.getBlock()->getTerminator();
  terms.resize(2);
  for (unsigned output : {0, 1})
    if (auto choice = yield->getOperand(output).getDefiningOp<SelectOp>())
      for (Value option : {choice.getTrueValue(), choice.getFalseValue()})
        if (isPlace(op, option) && !option.getType().isIndex())
          terms[place = output] = option;
  if (!terms[place] || !old[1 - place].getType().isIntOrFloat())
    return false;
  // The steps are what depends on the outputs, and tests of the candidate. They
  // may only compare values, and only choose between places.
  Value &candidate = terms[1 - place];
  DenseSet<Value> values = {old[1 - place]}, truths;
  for (Operation &each : op.getBlock()->without_terminator())
    if (isa<CmpFOp, CmpIOp>(each) &&
        llvm::is_contained(each.getOperands(), old[1 - place]))
      for (Value operand : each.getOperands())
        if (operand != old[1 - place])
          candidate = operand;
  if (!candidate)
    return false;
  values.insert(candidate);
  for (Operation &each : op.getBlock()->without_terminator()) {
    auto areIn = [&](const DenseSet<Value> &set, unsigned skipped = 0) {
      return llvm::all_of(each.getOperands().drop_front(skipped),
                          [&](Value v) { return set.contains(v); });
    };
    bool chooses = isa<SelectOp>(each) && truths.contains(each.getOperand(0));
    if ((isa<CmpFOp, CmpIOp>(each) && areIn(values)) ||
        (isa<AndIOp, OrIOp, XOrIOp, SelectOp>(each) && areIn(truths)))
      truths.insert(each.getResult(0));
    else if ((chooses && areIn(values, 1)) ||
             (isa<MaximumFOp, MinimumFOp, MaxNumFOp, MinNumFOp, MaxSIOp,
                  MinSIOp, MaxUIOp, MinUIOp>(each) &&
              areIn(values)))
      values.insert(each.getResult(0));
    else if (!chooses || each.getResult(0) != yield->getOperand(place) ||
             !areIn({old[place], terms[place]}, 1)) {
      if (llvm::any_of(each.getOperands(),
                       [&](Value v) {
                         return llvm::is_contained(old, v) ||
                                llvm::is_contained(steps, v.getDefiningOp());
                       }) ||
          each.getNumRegions())
        return false;
      continue;
    }
    steps.push_back(&each);
  }
  return values.contains(yield->getOperand(1 - place)) &&
         llvm::is_contained(steps, yield->getOperand(place).getDefiningOp());
}

SmallVector<Value> Selection::step(OpBuilder &b, ValueRange old,
                                   ValueRange next) const {
  IRMapping mapping;
  mapping.map(op.getRegionOutputArgs(), old);
  mapping.map(terms, next);
  for (Operation *each : steps) {
    Operation *copy = b.clone(*each, mapping);
    if (SmallVector<Value> folded;
        succeeded(b.tryFold(copy, folded)) && !folded.empty())
      mapping.map(each->getResult(0), folded[0]);
  }
  return llvm::map_to_vector(
      op.getBlock()->getTerminator()->getOperands(),
      [&](Value value) { return mapping.lookup(value); });
}

static SmallVector<TypedAttr> drawSamples(Type type) {
  if (isa<FloatType>(type))
    return llvm::map_to_vector(
        ArrayRef<double>{-INFINITY, INFINITY, 1, 2, 3, NAN},
        [&](double x) -> TypedAttr { return FloatAttr::get(type, x); });
  unsigned bits = type.getIntOrFloatBitWidth();
  return llvm::map_to_vector(
      ArrayRef<APInt>{APInt::getSignedMinValue(bits),
                      APInt::getSignedMaxValue(bits), APInt::getZero(bits),
                      APInt::getAllOnes(bits), APInt(bits, 1),
                      APInt::getAllOnes(bits) - 1},
      [&](const APInt &x) -> TypedAttr { return IntegerAttr::get(type, x); });
}

bool Selection::findNeutral() {
  SmallVector<TypedAttr> samples = drawSamples(terms[1 - place].getType());
  constexpr int count = 6, nowhere = 9;
  // Whether the sample in the column takes the place of that in the row.
  bool takes[count][count];
  Block scratch;
  ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
  b.setInsertionPointToEnd(&scratch);
  auto pair = [&](int sample, int at) {
    SmallVector<Value> both(2, ConstantOp::create(b, samples[sample]));
    both[place] =
        ConstantOp::create(b, IntegerAttr::get(terms[place].getType(), at));
    return both;
  };
  for (int x : llvm::seq(count))
    for (int y : llvm::seq(count)) {
      SmallVector<Value> kept = step(b, pair(x, 0), pair(y, 1));
      Attribute value;
      takes[x][y] = matchPattern(kept[place], m_One());
      if (!matchPattern(kept[1 - place], m_Constant(&value)) ||
          value != samples[takes[x][y] ? y : x])
        return false;
    }
  using State = std::pair<int, int>;
  auto next = [&](State old, State other) {
    return takes[old.first][other.first] ? other : old;
  };
  auto combine = [&](State x, State y) {
    return x.second == nowhere || y.second == nowhere
               ? (x.second == nowhere ? y : x)
           : x.second < y.second ? next(x, y)
                                 : next(y, x);
  };
  for (int none : llvm::seq(count)) {
    bool holds = true;
    for (int code : llvm::seq(count * count * count * count)) {
      State old = {code % count, 0}, x = {code / count % count, 1},
            y = {code / count / count % count, 2},
            z = {code / count / count / count, 3};
      State right = next(next(next(old, x), y), z);
      for (State *each : {&x, &y, &z})
        *each = next({none, nowhere}, *each);
      for (State best : {combine(combine(x, y), z), combine(x, combine(y, z)),
                         combine(combine(x, z), y)})
        holds &= right == (best.second == nowhere ? old : next(old, best));
    }
    if (holds)
      return bool(neutral = samples[none]);
  }
  return false;
}

std::optional<Selection> Selection::match(linalg::LinalgOp op) {
  Selection selection;
  selection.op = op;
  if (op.getNumDpsInits() == 2 && op.getNumReductionLoops() == 1 &&
      selection.findParts() && selection.findNeutral())
    return selection;
  return std::nullopt;
}

SmallVector<Value> Selection::build(
    ImplicitLocOpBuilder &b, ValueRange old, ValueRange inames,
    function_ref<SmallVector<Value>(ImplicitLocOpBuilder &)> buildTerms) const {
  Location loc = b.getLoc();
  auto none = [&](OpBuilder &at) {
    Type type = terms[place].getType();
    SmallVector<Value> both(2, ConstantOp::create(at, loc, neutral));
    both[place] = ConstantOp::create(
        at, loc,
        IntegerAttr::get(
            type, APInt::getSignedMaxValue(type.getIntOrFloatBitWidth())));
    return both;
  };
  auto select = [&](OpBuilder &at, Value test, ValueRange x, ValueRange y) {
    return SmallVector<Value>{SelectOp::create(at, loc, test, x[0], y[0]),
                              SelectOp::create(at, loc, test, x[1], y[1])};
  };
  auto advance = [&](OpBuilder &at, ValueRange x, ValueRange y) {
    Value isNone =
        CmpIOp::create(at, loc, CmpIPredicate::eq, y[place], none(at)[place]);
    return select(at, isNone, x, step(at, x, y));
  };
  SmallVector<Type> types(old.getTypes());
  auto reduce = ReduceOp::create(b, types, Kind::Commutative, inames);
  auto inner = ImplicitLocOpBuilder::atBlockEnd(loc, reduce.getBody());
  SmallVector<Value> candidate = buildTerms(inner);
  YieldOp::create(inner, step(inner, none(inner), candidate));
  defineCombiner(
      reduce, types,
      [&](OpBuilder &at, ValueRange x, ValueRange y) {
        Value isInOrder =
            CmpIOp::create(at, loc, CmpIPredicate::slt, x[place], y[place]);
        SmallVector<Value> first = select(at, isInOrder, x, y);
        return advance(at, first, select(at, isInOrder, y, x));
      },
      none);
  return advance(b, old, reduce.getResults());
}

} // namespace mlir::loopy
