// Widens arithmetic. A value stays scalar for as long as it is uniform or
// linear in the lane.

#include "Widener.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

namespace mlir::loopy {

using namespace arith;

static unsigned bitsOf(Type type) {
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

bool isIntegerDivision(Operation *op) {
  return isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp, FloorDivSIOp, CeilDivSIOp,
             CeilDivUIOp>(op);
}

Lanes Widener::lanesOf(Value source) const {
  return values.lookup_or(source, Lanes{source});
}

Value Widener::integer(Type type, int64_t value) {
  return ConstantOp::create(b, b.getIntegerAttr(type, value));
}

Value Widener::splat(Value scalar) {
  return b.createOrFold<vector::BroadcastOp>(wide(scalar.getType()), scalar);
}

Value Widener::zeros(Type element) {
  return ConstantOp::create(b, b.getZeroAttr(wide(element)));
}

Value Widener::laneNumbers(Type element) {
  SmallVector<APInt> numbers;
  for (int64_t lane = 0; lane < width; ++lane)
    numbers.emplace_back(bitsOf(element), lane);
  return ConstantOp::create(b, DenseElementsAttr::get(wide(element), numbers));
}

Value Widener::vectorOf(const Lanes &lanes) {
  if (lanes.vector)
    return lanes.vector;
  Value first = splat(lanes.first);
  if (!lanes.stride)
    return first;
  return b.createOrFold<AddIOp>(
      first, b.createOrFold<MulIOp>(laneNumbers(lanes.first.getType()),
                                    splat(lanes.stride)));
}

/// The scalar that is in every lane of `vector`, if that is plain to see.
static Value findRepeated(Value vector, ImplicitLocOpBuilder &b) {
  if (auto broadcast = vector.getDefiningOp<vector::BroadcastOp>())
    return broadcast.getSource();
  if (SplatElementsAttr constant; matchPattern(vector, m_Constant(&constant)))
    return ConstantOp::create(b, constant.getSplatValue<TypedAttr>());
  return {};
}

Value Widener::laneOf(const Lanes &lanes, OpFoldResult lane) {
  if (lanes.isUniform())
    return lanes.first;
  // Subscripts that differ by a uniform term share the extraction of the rest.
  if (auto sum = lanes.vector ? lanes.vector.getDefiningOp<AddIOp>() : nullptr)
    for (unsigned side : {1, 0})
      if (Value term = findRepeated(sum.getOperand(side), b))
        return AddIOp::create(
            b, vector::ExtractOp::create(b, sum.getOperand(1 - side), lane),
            term);
  if (lanes.vector || !lanes.first.getType().isIndex())
    return vector::ExtractOp::create(b, vectorOf(lanes), lane);
  std::optional<int64_t> number = getConstantIntValue(lane);
  Value steps = number ? integer(b.getIndexType(), *number) : cast<Value>(lane);
  return b.createOrFold<AddIOp>(lanes.first,
                                b.createOrFold<MulIOp>(lanes.stride, steps));
}

Value Widener::whereActive(Value vector, Value otherwise) {
  return mask ? b.createOrFold<SelectOp>(mask, vector, otherwise) : vector;
}

Value Widener::firstLanes(Value count) {
  // Narrow integers take fewer registers to compare than indices.
  Type narrow = b.getIntegerType(std::clamp<int64_t>(unit.bits / width, 8, 32));
  count = b.createOrFold<MaxSIOp>(count, integer(count.getType(), 0));
  count = b.createOrFold<MinSIOp>(count, integer(count.getType(), width));
  return b.createOrFold<CmpIOp>(
      CmpIPredicate::slt, laneNumbers(narrow),
      splat(b.createOrFold<IndexCastOp>(narrow, count)));
}

void Widener::charge(double scalar, double vector) {
  scalarCost += scalarWeight * scalar * width;
  vectorCost += vectorWeight * vector;
}

double Widener::registersOf(Type element) const {
  return llvm::divideCeil(bitsOf(element) * width, unit.bits);
}

/// These rules hold for integers that wrap around, too.
std::optional<Lanes> Widener::asLinear(Operation *op) {
  if (!isa<AddIOp, SubIOp, MulIOp, IndexCastOp, TruncIOp>(op))
    return std::nullopt;
  Type type = op->getResult(0).getType();
  Lanes x = lanesOf(op->getOperand(0)), y = lanesOf(op->getOperands().back());
  if (x.vector || y.vector || bitsOf(type) < 8 ||
      bitsOf(type) > bitsOf(x.first.getType()) ||
      (isa<MulIOp>(op) && x.stride && y.stride))
    return std::nullopt;
  auto strideOf = [&](const Lanes &lanes) {
    return lanes.stride ? lanes.stride : integer(type, 0);
  };
  Value stride;
  if (isa<AddIOp>(op))
    stride = b.createOrFold<AddIOp>(strideOf(x), strideOf(y));
  else if (isa<SubIOp>(op))
    stride = b.createOrFold<SubIOp>(strideOf(x), strideOf(y));
  else if (isa<MulIOp>(op))
    stride = x.stride ? b.createOrFold<MulIOp>(x.stride, y.first)
                      : b.createOrFold<MulIOp>(y.stride, x.first);
  else if (isa<IndexCastOp>(op))
    stride = b.createOrFold<IndexCastOp>(type, x.stride);
  else
    stride = b.createOrFold<TruncIOp>(type, x.stride);
  Operation *first = b.clone(*op);
  first->setOperand(0, x.first);
  first->setOperand(op->getNumOperands() - 1, y.first);
  // The first lane may be inactive, and may then overflow.
  if (auto flags = dyn_cast<ArithIntegerOverflowFlagsInterface>(first);
      flags && !type.isIndex())
    first->setAttr(
        flags.getIntegerOverflowAttrName(),
        b.getAttr<IntegerOverflowFlagsAttr>(IntegerOverflowFlags::none));
  return Lanes{first->getResult(0), isZeroInteger(stride) ? Value() : stride};
}

/// A comparison of indices whose difference grows or falls by one a lane.
std::optional<Lanes> Widener::asBoundsTest(Operation *op) {
  auto test = dyn_cast<CmpIOp>(op);
  if (!test || !test.getLhs().getType().isIndex())
    return std::nullopt;
  Lanes x = lanesOf(test.getLhs()), y = lanesOf(test.getRhs());
  CmpIPredicate kind = test.getPredicate();
  if (kind == CmpIPredicate::sgt || kind == CmpIPredicate::sge)
    std::swap(x, y);
  else if (kind != CmpIPredicate::slt && kind != CmpIPredicate::sle)
    return std::nullopt;
  bool isStrict = kind == CmpIPredicate::slt || kind == CmpIPredicate::sgt;
  if (x.vector || y.vector || (x.stride && y.stride))
    return std::nullopt;
  std::optional<int64_t> stride =
      getConstantIntValue(x.stride ? x.stride : y.stride);
  if (stride != 1 && stride != -1)
    return std::nullopt;

  // Either `lane < y - x` or its opposite, `lane < x - y + 1`, says it all.
  bool holdsFirst = (stride == 1) == bool(x.stride);
  Value count = holdsFirst ? SubIOp::create(b, y.first, x.first)
                           : SubIOp::create(b, x.first, y.first);
  if (holdsFirst != isStrict)
    count = AddIOp::create(b, count, integer(count.getType(), 1));
  Value lanes = firstLanes(count);
  charge(1, 1);
  return Lanes::varying(
      holdsFirst ? lanes
                 : XOrIOp::create(b, lanes, splat(integer(b.getI1Type(), -1))));
}

std::optional<int64_t> Widener::usualStrideOf(Operation *op) const {
  auto of = [&](unsigned operand) -> std::optional<int64_t> {
    Lanes lanes = lanesOf(op->getOperand(operand));
    std::optional<int64_t> stride = lanes.vector ? lanes.usualStride
                                    : lanes.stride
                                        ? getConstantIntValue(lanes.stride)
                                        : 0;
    return stride >= -1 && stride <= 1 ? stride : std::nullopt;
  };
  if (isa<IndexCastOp, IndexCastUIOp, ExtSIOp, ExtUIOp, TruncIOp>(op))
    return of(0);
  if (!op->getResult(0).getType().isIntOrIndex() || op->getNumOperands() < 2)
    return std::nullopt;
  std::optional<int64_t> x = of(op->getNumOperands() - 2),
                         y = of(op->getNumOperands() - 1);
  if (!x || !y)
    return std::nullopt;
  if (isa<AddIOp, SubIOp>(op))
    return isa<AddIOp>(op) ? *x + *y : *x - *y;
  if (isa<SelectOp, MinSIOp, MaxSIOp>(op))
    return x == 0 ? y : x;
  if (y == 0 && isa<RemSIOp, RemUIOp, AndIOp>(op))
    return x;
  if (y == 0 && (x == 0 || isa<FloorDivSIOp, DivSIOp, DivUIOp, ShRSIOp>(op)))
    return 0;
  return std::nullopt;
}

void Widener::widenElementwise(Operation *op) {
  std::optional<Lanes> simpler = asLinear(op);
  if (simpler || (simpler = asBoundsTest(op))) {
    values[op->getResult(0)] = *simpler;
    return;
  }
  SmallVector<Value, 3> operands;
  for (Value operand : op->getOperands()) {
    Lanes lanes = lanesOf(operand);
    bool staysScalar =
        isa<SelectOp>(op) && operands.empty() && lanes.isUniform();
    operands.push_back(staysScalar ? lanes.first : vectorOf(lanes));
  }
  Type type = op->getResult(0).getType();
  if (isIntegerDivision(op)) {
    if (!lanesOf(op->getOperand(1)).isUniform())
      operands[1] = whereActive(operands[1], splat(integer(type, 1)));
    if (!getConstantIntValue(op->getOperand(1)))
      operands[0] = whereActive(operands[0], zeros(type));
    // No processor of ours divides vectors of integers.
    charge(4, 5.0 * width);
  } else if (isa<math::MathDialect>(op->getDialect()) || isa<DivFOp>(op)) {
    charge(4, 4 * registersOf(type));
  } else {
    charge(1, registersOf(op->getOperands().back().getType()));
  }
  auto types = llvm::map_to_vector(op->getResultTypes(),
                                   [&](Type t) -> Type { return wide(t); });
  Operation *copy = b.insert(Operation::create(
      op->getLoc(), op->getName(), types, operands, b.getDictionaryAttr({}),
      op->getPropertiesStorage(), {}, 0));
  for (auto [source, vector] : llvm::zip(op->getResults(), copy->getResults()))
    values[source] = Lanes::varying(vector);
  std::optional<int64_t> usual = usualStrideOf(op);
  values[op->getResult(0)].usualStride = usual;
}

} // namespace mlir::loopy
